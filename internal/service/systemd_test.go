package service_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	kit "clbatch/internal/testkit"
)

// manager stands in for systemd. The function reads on to the next message that has all the words.
func (s *site) manager() (hear func(words ...string)) {
	address := fmt.Sprintf("@clbatch-test-%d-%s", os.Getpid(), s.T.Name())
	socket, err := net.ListenPacket("unixgram", address)
	s.Must(err)
	s.Env = append(s.Env, "NOTIFY_SOCKET="+address, "WATCHDOG_USEC=300000")
	messages := make(chan string, 10_000)
	s.T.Cleanup(func() { socket.Close() })
	go func() {
		for buffer := make([]byte, 4096); ; {
			n, _, err := socket.ReadFrom(buffer)
			if err != nil {
				return
			}
			messages <- string(buffer[:n])
		}
	}()
	return func(words ...string) {
		s.T.Helper()
		for deadline, heard := time.After(3*time.Minute), 0; heard < len(words); {
			select {
			case message := <-messages:
				for heard = 0; heard < len(words) && strings.Contains(message, words[heard]); {
					heard++
				}
			case <-deadline:
				s.T.Fatalf("no message says %q", words)
			}
		}
	}
}

func TestSystemdHearsOfEachStage(t *testing.T) {
	s := newSite(t)
	hear := s.manager()
	s.serve(watch)
	hear("READY=1", "STATUS=devices: ")
	hear("WATCHDOG=1")
	hear("WATCHDOG=1")
	environment, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", s.Await("worker_started").Pid))
	s.Must(err)
	if strings.Contains(string(environment), "NOTIFY_SOCKET") {
		t.Error("a worker could speak for the service")
	}
	s.drop("scan", double)
	hear("STATUS=", "1 done")

	s.Write("config.toml", "[[job")
	s.Must(s.Process.Process.Signal(syscall.SIGHUP))
	hear("RELOADING=1")
	hear("READY=1", "reload refused")
	s.Stop(syscall.SIGTERM).Exits(0)
	hear("STOPPING=1")
}

func TestWorkWaitsForALateDeviceAndSurvivesAKilledWorker(t *testing.T) {
	s := newSite(t)
	s.Simulate(1)
	vendors := s.Drivers()
	hear := s.manager()
	s.serve(watch).Await("no_device")
	hear("READY=1", "waiting for a device")
	s.drop("early", double)
	hear("1 queued")
	s.Must(os.WriteFile(filepath.Join(vendors, "pocl.icd"), []byte("libpocl.so.2\n"), 0o666))
	s.ends("done/early", kit.Counts{Done: 1})

	s.Must(syscall.Kill(s.Await("worker_started").Pid, syscall.SIGKILL))
	s.drop("later", double)
	s.ends("done/later", kit.Counts{Done: 1})
}

// On PoCL a device's memory is its worker's.
func TestIdleWorkerGivesBackDeviceMemory(t *testing.T) {
	const mebibytes = 200
	s := newSite(t)
	s.Simulate(1)
	s.serve(watch).drop("large", strings.Replace(kit.NapJob("nap", 1, 0, ""),
		`shape = [1], write = "{i}.npy"`, fmt.Sprintf("shape = [%d], fill = 1", mebibytes<<20/4), 1))
	s.ends("done/large", kit.Counts{Done: 1})
	worker := s.Await("worker_started").Pid
	s.Until("the memory to be freed", func() bool {
		return s.memory(worker, "VmRSS") < s.memory(worker, "VmHWM")-0.75*mebibytes
	})
}
