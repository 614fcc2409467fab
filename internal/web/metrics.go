package web

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"clbatch/devicepool/wire"
	"clbatch/scheduler"
)

func metricsHandler(source Source) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics{source}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// metrics has no label for a job, a task or a submission, since there is no end to those.
type metrics struct{ source Source }

// Describe implements prometheus.Collector. The metrics describe themselves as they are collected.
func (metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m metrics) Collect(out chan<- prometheus.Metric) {
	family := func(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
		desc := prometheus.NewDesc("clbatch_"+name, help, labels, nil)
		return func(value float64, values ...string) {
			metric, err := prometheus.NewConstMetric(desc, kind, value, values...)
			if err != nil {
				metric = prometheus.NewInvalidMetric(desc, err)
			}
			out <- metric
		}
	}
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	var (
		tasks    = family(gauge, "tasks", "Tasks in each state, since the process started.", "state")
		ended    = family(counter, "tasks_ended_total", "Tasks that have ended.", "state")
		running  = family(gauge, "submissions_running", "Submissions that have been taken and have not ended.")
		finished = family(counter, "submissions_ended_total", "Submissions that have run to their end.", "state")
		up       = family(gauge, "device_up", "1 if the device takes work; 0 if it is paused, set aside or restarting.", "device")
		inHand   = family(gauge, "device_tasks", "Tasks that the device has in hand.", "device")
		done     = family(counter, "device_tasks_done_total", "Tasks that the device has done.", "device")
		seconds  = family(counter, "device_phase_seconds_total", "Time in each phase, summed over tasks that are done.", "device", "phase")
		reserved = family(gauge, "device_memory_reserved_bytes", "Device memory that tasks have reserved.", "device")
		limit    = family(gauge, "device_memory_limit_bytes", "Device memory that tasks may reserve.", "device")
	)
	report := m.source.Progress()
	for i, n := range report.Tasks {
		state := scheduler.State(i)
		tasks(float64(n), state.String())
		if state >= scheduler.Done {
			ended(float64(report.Endings[i]), state.String())
		}
	}
	running(float64(report.Submissions.Running))
	finished(float64(report.Submissions.Done), "done")
	finished(float64(report.Submissions.Failed), "failed")
	for _, d := range report.Devices {
		switch d.State {
		case "gone":
			continue
		case "up":
			up(1, d.ID)
		default:
			up(0, d.ID)
		}
		inHand(float64(d.InHand), d.ID)
		done(float64(d.Done), d.ID)
		reserved(float64(d.Reserved), d.ID)
		limit(float64(d.Memory), d.ID)
		for phase, spent := range d.Seconds {
			seconds(spent, d.ID, wire.Phase(phase).String())
		}
	}
}
