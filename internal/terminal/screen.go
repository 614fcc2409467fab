package terminal

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"clbatch/internal/insight"
)

const (
	clearBelow   = "\r\x1b[J"
	wrapOff      = "\x1b[?7l" // so that lines can be counted, even if the terminal has just shrunk
	wrapOn       = "\x1b[?7h"
	redrawPeriod = 200 * time.Millisecond
)

// Screen keeps the bars at the foot of a terminal. What is written to it scrolls by above them.
//
// The cursor rests at the top of the bars. So nothing need be restored if the process is killed.
type Screen struct {
	out  *os.File
	stop chan struct{}

	mu     sync.Mutex
	bars   []string
	closed bool
}

// NewScreen returns a screen with no bars yet.
func NewScreen(out *os.File) *Screen { return &Screen{out: out, stop: make(chan struct{})} }

// Write takes whole lines.
func (s *Screen) Write(lines []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(lines), s.draw(string(lines))
}

func (s *Screen) draw(above string) error {
	text := clearBelow + above
	if len(s.bars) > 0 {
		// The first line stays empty, for the terminal's echo of ^C.
		text += fmt.Sprintf("%s\n%s%s\r\x1b[%dA", wrapOff, strings.Join(s.bars, "\n"), wrapOn, len(s.bars))
	}
	_, err := s.out.WriteString(text)
	return err
}

// Follow keeps the bars up to date until Close.
func (s *Screen) Follow(progress func() *insight.Report) {
	for {
		select {
		case <-s.stop:
			return
		case <-time.After(redrawPeriod):
		}
		bars := s.frame(progress())
		s.mu.Lock()
		if !s.closed && strings.Join(bars, "\n") != strings.Join(s.bars, "\n") {
			s.bars = bars
			_ = s.draw("")
		}
		s.mu.Unlock()
	}
}

func (s *Screen) frame(r *insight.Report) []string {
	width, height, err := term.GetSize(int(s.out.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	return frame(r, width-1, height-1)
}

// Close takes the moving bars away, and leaves those of the jobs as they ended.
func (s *Screen) Close(last *insight.Report) {
	close(s.stop)
	insight.MarkStopped(last.Jobs)
	var kept string
	if bars := s.frame(&insight.Report{Jobs: last.Jobs}); len(bars) > 0 {
		kept = "\n" + strings.Join(bars, "\n") + "\n\n"
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.bars, s.closed = nil, true
	_ = s.draw(kept)
}
