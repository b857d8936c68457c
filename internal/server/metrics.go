package server

import (
	"context"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/store/redisstore"
)

// metrics are the Prometheus metrics. Their only labels are the names of policies and
// rules, so that no key reaches them.
type metrics struct {
	registry  *prometheus.Registry
	handler   http.Handler
	durations *prometheus.HistogramVec
}

func newMetrics() *metrics {
	m := &metrics{
		registry: prometheus.NewRegistry(),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "rollcap_decision_seconds", Help: "Time that the store took to judge a request.",
			Buckets: []float64{.00001, .0001, .00025, .0005, .001, .0025, .005, .01, .02, .05, .1, .25, 1},
		}, []string{"policy"}),
	}
	m.handler = promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
	m.registry.MustRegister(m.durations, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// For implements [service.Timers].
func (m *metrics) For(policy string) func(seconds float64) {
	return m.durations.WithLabelValues(policy).Observe
}

// Forget implements [service.Timers].
func (m *metrics) Forget(policy string) { m.durations.DeleteLabelValues(policy) }

func oneIf(isTrue bool) float64 {
	if isTrue {
		return 1
	}
	return 0
}

// watch adds the metrics that are read at each scrape.
func (m *metrics) watch(s *Server) {
	counter := func(name, help string, read func() int64) {
		m.registry.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{Name: name, Help: help}, func() float64 { return float64(read()) }))
	}
	gauge := func(name, help string, read func() float64) {
		m.registry.MustRegister(prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, read))
	}
	m.registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { collectCounts(s.service, out) }))
	counter("rollcap_unknown_policy_total", "Requests for a policy that does not exist.", s.service.UnknownPolicyRequests)
	counter("rollcap_unauthenticated_total", "Requests without the token that they need.", s.service.UnauthenticatedRequests)
	counter("rollcap_store_data_losses_total", "Times that a Redis server was found to have lost counts.", func() int64 {
		if logs, ok := s.logs().(*redisstore.Store); ok {
			return logs.DataLosses()
		}
		return 0
	})
	gauge("rollcap_store_up", "1 if the store answers.", func() float64 { return oneIf(s.readiness.check(context.Background()) == nil) })
	gauge("rollcap_policies_current", "0 while the policy file's latest edit is refused.", func() float64 { return oneIf(s.service.Status().ReloadError == nil) })
	gauge("rollcap_tokens_current", "0 while a token file's latest edit is refused.", func() float64 { return oneIf(s.tokens.current()) })
	gauge("rollcap_overrides_age_seconds", "Time since overrides and resets were last read from the store.", func() float64 { return s.service.SinceSync().Seconds() })
	gauge("rollcap_local_memory_bytes", "Memory of the table in which policies judge locally.", func() float64 { return float64(s.fallback.Bytes()) })
	if local, ok := s.logs().(cappedStore); ok {
		gauge("rollcap_store_memory_bytes", "Memory that counts against the cap.", func() float64 { return float64(local.Bytes()) })
		gauge("rollcap_store_memory_cap_bytes", "Memory at which the store takes no new entries.", func() float64 { return float64(s.config.Memory.StoreCap) })
	}
}

var overridesInForce = prometheus.NewDesc("rollcap_overrides", "Run-time overrides in force.", []string{"policy"}, nil)

func collectCounts(svc *service.Service, out chan<- prometheus.Metric) {
	descriptions := map[string]*prometheus.Desc{}
	count := func(name, help string, counter *atomic.Int64, labels ...string) {
		if descriptions[name] == nil {
			descriptions[name] = prometheus.NewDesc("rollcap_"+name+"_total", help, []string{"policy", "rule"}[:len(labels)], nil)
		}
		out <- prometheus.MustNewConstMetric(descriptions[name], prometheus.CounterValue, float64(counter.Load()), labels...)
	}
	for _, p := range svc.Policies() {
		c := p.Counts
		count("allowed", "Requests admitted.", &c.Allowed, p.Name)
		count("refused", "Requests refused.", &c.Refused, p.Name)
		count("would_refuse", "Admitted requests that a shadow rule would have refused.", &c.WouldRefuse, p.Name)
		count("degraded", "Requests admitted unjudged while the store was unreachable.", &c.Degraded, p.Name)
		count("local", "Answers from this instance's memory while the store was unreachable.", &c.Local, p.Name)
		count("banned", "Refusals that met a ban or started one.", &c.Banned, p.Name)
		count("unmatched", "Admitted requests to which no rule applied.", &c.Unmatched, p.Name)
		count("repeated", "Repeats of an admission, a charge or a settle, which changed nothing.", &c.Repeated, p.Name)
		count("charged", "Charges recorded.", &c.Charged, p.Name)
		count("settled", "Reservations given their true cost.", &c.Settled, p.Name)
		count("invalid", "Requests with bad input.", &c.Invalid, p.Name)
		count("failed", "Requests that the store failed.", &c.Failed, p.Name)
		count("abandoned", "Requests whose client left or timed out before the answer.", &c.Abandoned, p.Name)
		count("resets", "Keys reset.", &c.Resets, p.Name)
		out <- prometheus.MustNewConstMetric(overridesInForce, prometheus.GaugeValue, float64(p.CountOverrides()), p.Name)
		for i, rule := range p.RuleCounts {
			count("rule_refused", "Requests that a rule refused.", &rule.Refused, p.Name, p.Rules[i].Name)
			count("rule_would_refuse", "Requests that did not fit a shadow rule.", &rule.WouldRefuse, p.Name, p.Rules[i].Name)
		}
	}
}
