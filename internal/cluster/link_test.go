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
	var sessions []string
	for i := range links {
		session := fmt.Sprint("session-", i)
		r.Must(createStreams(t.Context(), head, session))
		agent, err := openLink(t.Context(), r.client(), session, toAgent, toCoordinator)
		r.Must(err)
		r.Must(agent.send(frame))
		sessions = append(sessions, session)
	}
	var all errgroup.Group
	for _, session := range sessions {
		all.Go(func() error {
			var got []byte
			l, err := openLink(t.Context(), head, session, toCoordinator, toAgent)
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
