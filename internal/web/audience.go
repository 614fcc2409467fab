package web

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"clbatch/internal/insight"
	"clbatch/internal/wait"
)

const (
	// pagesPerAddress leaves room among the six connections that a browser makes to one server.
	pagesPerAddress = 4
	// farewellTime is the longest that open pages can hold up the end of a run.
	farewellTime = 5 * time.Second
)

// audience is the open pages. Each waits for server-sent events, which hold the end of the run.
// A page that only polled would find the process gone, and one in a hidden tab does not poll.
type audience struct {
	events  []func() string
	ended   chan struct{}
	present sync.WaitGroup

	mu    sync.Mutex
	seats []*seat // the oldest first
}

type seat struct {
	address string
	lost    chan struct{}
}

func newAudience(source Source) *audience {
	last := sync.OnceValues(func() (*insight.Report, error) {
		report, err := source.Report(Everything)
		if err == nil {
			report.MarkEnded()
		}
		return report, err
	})
	event := func(name string, part func(*insight.Report) any) func() string {
		return sync.OnceValue(func() string {
			report, err := last()
			if err != nil {
				return ""
			}
			data, err := json.Marshal(part(report))
			if err != nil {
				return ""
			}
			return fmt.Sprintf("event: %s\ndata: %s\n\n", name, data)
		})
	}
	return &audience{ended: make(chan struct{}), events: []func() string{
		event("report", func(r *insight.Report) any { return newView(r) }),
		event("timeline", func(r *insight.Report) any { return layOut(r.Timeline) }),
		event("pictures", func(r *insight.Report) any { return pictures(r.Jobs) }), // last, since they may take too long
	}}
}

func (a *audience) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	s := &seat{address, make(chan struct{})}
	if !a.enter(s) {
		http.Error(w, "the run has ended", http.StatusGone)
		return
	}
	defer a.leave(s)
	stream := http.NewResponseController(w)
	_ = stream.SetWriteDeadline(time.Time{})
	w.Header().Set("Content-Type", "text/event-stream")
	_ = stream.Flush()
	select {
	case <-r.Context().Done():
	case <-s.lost:
	case <-a.ended:
		for _, event := range a.events {
			_, _ = io.WriteString(w, event())
			_ = stream.Flush()
		}
	}
}

// enter seats a page, if need be in the place of its address's oldest. That asks again once it is in view.
func (a *audience) enter(s *seat) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if wait.Closed(a.ended) {
		return false
	}
	near := slices.DeleteFunc(slices.Clone(a.seats), func(other *seat) bool { return other.address != s.address })
	if len(near) == pagesPerAddress {
		close(near[0].lost)
		a.vacate(near[0])
	}
	a.seats = append(a.seats, s)
	a.present.Add(1)
	return true
}

func (a *audience) leave(s *seat) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.vacate(s)
	a.present.Done()
}

func (a *audience) vacate(s *seat) {
	a.seats = slices.DeleteFunc(a.seats, func(other *seat) bool { return other == s })
}

// end returns once every page has been sent the end of the run.
func (a *audience) end() {
	a.mu.Lock()
	close(a.ended)
	a.mu.Unlock()
	sent := make(chan struct{})
	go func() {
		a.present.Wait()
		close(sent)
	}()
	select {
	case <-sent:
	case <-time.After(farewellTime):
	}
}
