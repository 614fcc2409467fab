package service_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// quiet is long enough for an idle service and its workers to give back what they can.
const quiet = 40 * time.Second

// BenchmarkBurst drops 10,000 job files of one small task each, and times their receipts. The
// first thousand share the machine with the claiming of the rest, so the middle is given too.
func BenchmarkBurst(b *testing.B) {
	const drops, part = 10_000, 1000
	for b.Loop() {
		s := newSite(b).serve(watch)
		s.overtake()
		time.Sleep(quiet)
		b.ReportMetric(s.memory(s.Process.Process.Pid, "RssAnon"), "MiB-before")
		for burst := range 2 {
			names := make([]string, drops)
			for i := range names {
				names[i] = fmt.Sprintf("b%d-%d", burst, i)
				s.Write("ready/"+names[i]+".toml", scale("scale", "x.npy", i, ""))
			}
			syscall.Sync()
			began := time.Now()
			for _, name := range names {
				s.Must(os.Rename(s.Path("ready/"+name+".toml"), s.Path("inbox/"+name+".toml")))
			}
			ended := make([]time.Time, drops)
			for i, name := range names {
				s.receipt("done/" + name)
				info, err := os.Stat(s.Path("inbox/done/" + name + ".json"))
				s.Must(err)
				ended[i] = info.ModTime()
			}
			slices.SortFunc(ended, time.Time.Compare)
			s.holds(names[drops-1]+"/scale/y.npy", drops-1, 2*(drops-1))
			time.Sleep(quiet)
			b.ReportMetric(s.memory(s.Process.Process.Pid, "RssAnon"), fmt.Sprint("MiB-after-", burst+1))
			if burst == 0 { // the second only shows whether memory keeps growing
				b.ReportMetric(ended[drops-1].Sub(began).Seconds(), "seconds")
				for unit, from := range map[string]int{"first/s": 0, "middle/s": (drops - part) / 2, "last/s": drops - part - 1} {
					b.ReportMetric(part/ended[from+part].Sub(ended[from]).Seconds(), unit)
				}
			}
		}
		b.ReportMetric(s.memory(s.Process.Process.Pid, "VmHWM")-s.memory(s.Process.Process.Pid, "RssFile"), "MiB-peak")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkIdle gives the CPU that the service and its workers use with nothing to do, under a watchdog
// and with a standing job.
func BenchmarkIdle(b *testing.B) {
	const period = 30 * time.Second
	for b.Loop() {
		s := newSite(b)
		s.manager()
		s.Env = append(s.Env, "WATCHDOG_USEC=60000000")
		s.arrive("a.npy", 1)
		s.serve(watch + each("own", "frames/*.npy", true)).overtake()
		time.Sleep(quiet)
		before := s.cpu()
		time.Sleep(period)
		b.ReportMetric(100*(s.cpu()-before).Seconds()/period.Seconds(), "%-of-a-core")
	}
	b.ReportMetric(0, "ns/op")
}

// memory gives a field of a process's status, in MiB.
func (s *site) memory(pid int, field string) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	s.Must(err)
	_, rest, _ := strings.Cut(string(status), field+":")
	kib, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	s.Must(err)
	return kib / 1024
}

// cpu is the time that the threads of the service and its workers have run.
func (s *site) cpu() (total time.Duration) {
	pids := []int{s.Process.Process.Pid}
	for _, worker := range s.Events("worker_started") {
		pids = append(pids, worker.Pid)
	}
	for _, pid := range pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
		for _, thread := range threads {
			var ran time.Duration
			text, err := os.ReadFile(thread)
			s.Must(err)
			_, err = fmt.Sscan(string(text), &ran)
			s.Must(err)
			total += ran
		}
	}
	return total
}
