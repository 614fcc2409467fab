package cluster

import (
	"bytes"
	"io"
	"net"
	"sync"
)

// tap stands between agents and the rig's server, and sees or changes what passes.
type tap struct {
	url string

	mu   sync.Mutex
	seen bytes.Buffer
}

// newTap calls meddle, if that is not nil, with each piece and the bytes before it. True cuts the connection.
func (r *rig) newTap(meddle func(piece []byte, before int) (cut bool)) *tap {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.Must(err)
	r.T.Cleanup(func() { listener.Close() })
	t, target := &tap{url: "nats://" + listener.Addr().String()}, "127.0.0.1:"+r.port()
	pass := func(to io.WriteCloser, from io.Reader) {
		defer to.Close()
		for piece := make([]byte, 64<<10); ; {
			n, err := from.Read(piece)
			t.mu.Lock()
			cut := meddle != nil && meddle(piece[:n], t.seen.Len())
			t.seen.Write(piece[:n])
			t.mu.Unlock()
			if err != nil || cut {
				return
			}
			if _, err := to.Write(piece[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for {
			agent, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", target); err != nil {
				agent.Close()
			} else {
				go pass(server, agent)
				go pass(agent, server)
			}
		}
	}()
	return t
}

func (t *tap) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.seen.Len()
}

func (t *tap) saw(text string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return bytes.Contains(t.seen.Bytes(), []byte(text))
}
