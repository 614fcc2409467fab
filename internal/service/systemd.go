package service

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"clbatch/internal/engine"
	"clbatch/internal/wait"
	"clbatch/scheduler"
)

const statusEvery = 2 * time.Second

// Manager keeps systemd informed. Without systemd it does nothing.
type Manager struct {
	service *Service
	refusal atomic.Value // string: why the latest reload was refused
}

// Manage feeds the watchdog and keeps the status line current, until the service is closed.
func (s *Service) Manage() *Manager {
	m := &Manager{service: s}
	m.refusal.Store("")
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return m
	}
	if limit, _ := daemon.SdWatchdogEnabled(false); limit > 0 {
		go every(s.running, limit/3, func() {
			s.Engine.Ping() // if the loop hangs, so does this
			notify(daemon.SdNotifyWatchdog)
		})
	}
	var shown string
	go every(s.running, statusEvery, func() {
		if status := m.status(); status != shown {
			shown = status
			notify(status)
		}
	})
	return m
}

func every(ctx context.Context, period time.Duration, do func()) {
	for wait.Sleep(ctx, period) {
		do()
	}
}

// notify has nobody to tell of a failure, and systemd acts on silence.
func notify(lines ...string) { _, _ = daemon.SdNotify(false, strings.Join(lines, "\n")) }

// Ready says that the service takes work.
func (m *Manager) Ready() { notify(daemon.SdNotifyReady, m.status()) }

// Stopping says that it is on its way out.
func (m *Manager) Stopping() { notify(daemon.SdNotifyStopping) }

// Reload calls reload, and shows its error in the status line until the next.
func (m *Manager) Reload(reload func() error) {
	notify(daemon.SdNotifyReloading, daemon.SdNotifyMonotonicUsec())
	refusal := ""
	if err := reload(); err != nil {
		refusal = "; reload refused: " + strings.Join(strings.Fields(err.Error()), " ")
	}
	m.refusal.Store(refusal)
	m.Ready()
}

func (m *Manager) status() string {
	live := m.service.Engine.Status(engine.NoSubmission)
	running, queued := live.Tasks[scheduler.Running], live.Tasks[scheduler.Ready]+live.Tasks[scheduler.Waiting]
	submissions := live.Submissions
	devices := fmt.Sprintf("devices: %d", len(live.Devices))
	if len(live.Devices) == 0 {
		devices = "waiting for a device"
	}
	const longest = 1000 // systemd drops a message of over 4 KiB
	status := fmt.Sprintf("STATUS=%s; tasks: %d running, %d queued; submissions: %d open, %d done, %d failed%s",
		devices, running, queued, submissions.Running, submissions.Done, submissions.Failed, m.refusal.Load())
	return strings.ToValidUTF8(status[:min(len(status), longest)], "")
}
