package guard

import "github.com/prometheus/client_golang/prometheus"

type metrics struct {
	refused  prometheus.Counter
	bypassed *prometheus.CounterVec
	// healthy has a series only on the leader.
	healthy *prometheus.GaugeVec
}

func newMetrics() *metrics {
	m := &metrics{
		refused: prometheus.NewCounter(prometheus.CounterOpts{Name: "replank_guard_refused_evictions_total", Help: "Evictions that the guard has made wait."}),
		bypassed: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "replank_guard_bypasses_total", Help: "Nodes with replicas that were removed, or drained and rebooted, before storage had let them go.",
		}, []string{"how"}),
		healthy: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "replank_guard_up_to_date", Help: "1 if the leader's last pass read all storage, and brought every mark, hook and hold up to date.",
		}, nil),
	}
	// An alert on the increase of a counter needs its series from before the first event.
	m.bypassed.WithLabelValues("removed")
	m.bypassed.WithLabelValues("rebooted")
	return m
}

func (m *metrics) register(with prometheus.Registerer) {
	with.MustRegister(m.refused, m.bypassed, m.healthy)
}

func (m *metrics) setHealthy(err error) {
	if gauge := m.healthy.WithLabelValues(); err == nil {
		gauge.Set(1)
	} else {
		gauge.Set(0)
	}
}
