package cluster

import (
	"bytes"
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
)

// A server drops a client that is 64 MiB behind, and all agents' outputs come to one client.
func TestManyLinksShareOneConnection(t *testing.T) {
	const links = 48
	r := newRig(t)
	r.startServer("--jetstream", "--auth", string(r.token))
	head, frame := r.client(), bytes.Repeat([]byte("x"), fullLoad)
	var lives []string
	for i := range links {
		life := fmt.Sprint("life-", i)
		r.Must(createStreams(t.Context(), head, life))
		agent, err := openLink(t.Context(), r.client(), life, toAgent, toCoordinator)
		r.Must(err)
		r.Must(agent.send(frame))
		lives = append(lives, life)
	}
	var all errgroup.Group
	for _, life := range lives {
		all.Go(func() error {
			var got []byte
			l, err := openLink(t.Context(), head, life, toCoordinator, toAgent)
			if err == nil {
				err = l.receive(&got)
			}
			if err == nil && !bytes.Equal(got, frame) {
				err = errDamaged
			}
			return err
		})
	}
	if err := all.Wait(); err != nil || head.Conn().Stats().Reconnects > 0 {
		t.Errorf("%v; the server says:\n%s", err, r.server.Log())
	}
}
