package metrics

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/test/monitoring"
)

func at(minute int) *metav1.MicroTime {
	return new(metav1.NewMicroTime(time.Date(2026, 1, 2, 9, minute, 0, 0, time.UTC)))
}

func waiting(reason string, since int) *v1alpha1.Wait {
	return &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: v1alpha1.Reason(reason)}, Since: *at(since)}
}

func scrape(t *testing.T, registry *prometheus.Registry, lines ...string) string {
	t.Helper()
	response := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/", nil))
	for _, line := range lines {
		if !strings.Contains(response.Body.String(), "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
	return response.Body.String()
}

func TestOnlyARollThatShouldProgressIsIdle(t *testing.T) {
	type roll = v1alpha1.NodeRoll
	type status = v1alpha1.NodeReplacementStatus
	held := func(reason string, released bool) func(*roll, *status) {
		return func(r *roll, s *status) {
			r.Annotations, r.Spec.InPlace, r.Spec.Abort = map[string]string{v1alpha1.HoldLabel: "a"}, &v1alpha1.InPlace{Hold: &v1alpha1.Hold{}}, released
			s.Phase, s.Wait = v1alpha1.Held, waiting(reason, 10)
		}
	}
	for name, c := range map[string]struct {
		change  func(*roll, *status)
		minutes int
	}{
		"nothing starts": {func(r *roll, _ *status) { r.Status.Pools[0].Wait = waiting("VolumeDegraded", 50) }, 50},
		"copying moves":  {func(_ *roll, s *status) { s.Phase, s.ProgressAt = v1alpha1.Copying, at(58) }, 2},
		"just resumed":   {func(r *roll, _ *status) { r.Status.ActiveSince = at(59) }, 1},
		"blocked": {func(r *roll, s *status) {
			r.Status, *s = v1alpha1.NodeRollStatus{Phase: v1alpha1.RollBlocked}, status{}
		}, 60},
		"paused":          {func(r *roll, _ *status) { r.Spec.Paused = true }, 0},
		"halted":          {func(r *roll, _ *status) { r.Status.Phase = v1alpha1.RollHalted }, 0},
		"finished":        {func(r *roll, _ *status) { r.Status.Phase = v1alpha1.RollSucceeded }, 0},
		"soaking":         {func(r *roll, _ *status) { r.Status.Pools[0].Wait = waiting("Soaking", 10) }, 0},
		"between windows": {func(r *roll, _ *status) { r.Status.Pools[0].Wait = waiting("OutsideWindow", 10) }, 0},
		"before the first window": {func(r *roll, _ *status) {
			r.Status = v1alpha1.NodeRollStatus{Phase: v1alpha1.RollPending, Wait: waiting("OutsideWindow", 0)}
		}, 0},
		"a drain hangs outside the window": {func(r *roll, s *status) {
			r.Status.Pools[0].Wait, s.Phase, s.Wait = waiting("OutsideWindow", 10), v1alpha1.Draining, waiting("BudgetClosed", 10)
		}, 50},
		"one pool soaks and another hangs": {func(r *roll, _ *status) {
			r.Status.Pools = []v1alpha1.PoolStatus{{Name: "a", Wait: waiting("Soaking", 10)}, {Name: "b", Wait: waiting("CloudBusy", 10)}}
		}, 50},
		"a standing hold":                         {held("AwaitingRelease", false), 0},
		"an unsafe hold, which has its own alert": {held("StorageWorsened", false), 0},
		"a release that does not begin":           {held("AwaitingRelease", true), 50},
		"an abort hangs after a pause":            {func(r *roll, _ *status) { r.Spec.Paused, r.Status.Phase = true, v1alpha1.RollAborting }, 50},
	} {
		r := &roll{Status: v1alpha1.NodeRollStatus{Phase: v1alpha1.RollRunning, ActiveSince: at(1), Pools: []v1alpha1.PoolStatus{{}}}}
		r.CreationTimestamp.Time = at(0).Time
		replacement := &v1alpha1.NodeReplacement{Status: status{Phase: v1alpha1.Done, Steps: []v1alpha1.Step{{Phase: v1alpha1.Done, At: *at(10)}}}}
		c.change(r, &replacement.Status)
		if got := idle(r, []*v1alpha1.NodeReplacement{replacement}, at(60).Time); got != time.Duration(c.minutes)*time.Minute {
			t.Errorf("%s: idle for %s, want %d minutes", name, got, c.minutes)
		}
	}
}

func TestRollsShowTheirWaitsAndLeaveAnHourAfterTheyFinish(t *testing.T) {
	rolls := []v1alpha1.NodeRoll{
		{ObjectMeta: metav1.ObjectMeta{Name: "now", UID: "1"}, Status: v1alpha1.NodeRollStatus{Phase: v1alpha1.RollRunning, Total: 9, Done: 4}},
		{ObjectMeta: metav1.ObjectMeta{Name: "ancient", UID: "2"}, Status: v1alpha1.NodeRollStatus{Phase: v1alpha1.RollSucceeded, FinishedAt: at(-1)}},
	}
	draining := func(since int) v1alpha1.NodeReplacement {
		return v1alpha1.NodeReplacement{
			Spec:   v1alpha1.NodeReplacementSpec{RollUID: "1", Pool: "workers"},
			Status: v1alpha1.NodeReplacementStatus{Phase: v1alpha1.Draining, Wait: waiting("BudgetClosed", since)},
		}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		gauges(out).rolls(rolls, []v1alpha1.NodeReplacement{draining(58), draining(59)}, at(60).Time)
	}))
	text := scrape(t, registry,
		`replank_roll_phase{phase="Running",roll="now"} 1`,
		`replank_roll_target_machines{roll="now"} 9`,
		`replank_roll_done_machines{roll="now"} 4`,
		`replank_roll_machines{pool="workers",roll="now",step="Draining"} 2`,
		`replank_roll_waits{reason="BudgetClosed",roll="now"} 2`,
		`replank_roll_longest_wait_seconds{reason="BudgetClosed",roll="now"} 120`)
	if strings.Contains(text, "ancient") {
		t.Error(text)
	}
}

func TestAHoldShowsItsNodePhaseAndAge(t *testing.T) {
	hold := &v1alpha1.NodeHold{
		ObjectMeta: metav1.ObjectMeta{Name: "disk", CreationTimestamp: metav1.NewTime(at(0).Time)},
		Spec:       v1alpha1.NodeHoldSpec{Node: "a"}, Status: v1alpha1.NodeHoldStatus{Phase: v1alpha1.HoldUnsafe},
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { gauges(out).hold(hold, at(2).Time) }))
	text := scrape(t, registry, `replank_nodehold_phase{name="disk",node="a",phase="Unsafe"} 1`, `replank_nodehold_age_seconds{name="disk",node="a"} 120`)
	monitoring.WantScraped(t, text, monitoring.HoldPrefix)
}

func TestEachStayInAStepIsTimedOnce(t *testing.T) {
	step := func(phase v1alpha1.ReplacementPhase, minute int) v1alpha1.Step {
		return v1alpha1.Step{Phase: phase, At: *at(minute)}
	}
	s, last := newSteps(), &v1alpha1.NodeReplacement{}
	for _, journal := range [][]v1alpha1.Step{
		{step(v1alpha1.Draining, 0)},
		{step(v1alpha1.Draining, 0), step(v1alpha1.Verifying, 2), step(v1alpha1.Deleting, 3)},
		{step(v1alpha1.Draining, 0), step(v1alpha1.Verifying, 2), step(v1alpha1.Deleting, 3)},
		// The cloud refused, so the journal goes back.
		{step(v1alpha1.Draining, 0), step(v1alpha1.Verifying, 7)},
	} {
		next := &v1alpha1.NodeReplacement{Status: v1alpha1.NodeReplacementStatus{Steps: journal}}
		s.update(last, next)
		last = next
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.seconds)
	scrape(t, registry,
		`replank_step_duration_seconds_count{step="Draining"} 1`, `replank_step_duration_seconds_sum{step="Draining"} 120`,
		`replank_step_duration_seconds_sum{step="Verifying"} 60`, `replank_step_duration_seconds_sum{step="Deleting"} 240`,
		`replank_step_duration_seconds_count{step="Copying"} 0`)
}

func TestEveryMethodOfAProviderIsCounted(t *testing.T) {
	registry := prometheus.NewRegistry()
	counted := reflect.ValueOf(Cloud(clouds.None(errors.New("no")).Provider, "ibm", registry))
	for method := range reflect.TypeFor[provider.Provider]().Methods() {
		args := []reflect.Value{reflect.ValueOf(t.Context())}
		for i := 1; i < method.Type.NumIn(); i++ {
			args = append(args, reflect.Zero(method.Type.In(i)))
		}
		counted.MethodByName(method.Name).Call(args)
		scrape(t, registry, `replank_cloud_call_duration_seconds_count{method="`+method.Name+`",provider="ibm"} 1`)
	}
}

type refusing struct {
	provider.Provider
	err error
}

func (r refusing) Delete(context.Context, provider.Deletion) error { return r.err }

func TestThrottlingIsCountedAndReturned(t *testing.T) {
	registry, refusal := prometheus.NewRegistry(), &provider.Error{Kind: provider.Throttled}
	if err := Cloud(refusing{err: refusal}, "ibm", registry).Delete(t.Context(), provider.Deletion{}); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
	scrape(t, registry, `replank_cloud_calls_total{method="Delete",provider="ibm",result="Throttled"} 1`, `replank_cloud_throttled_total{provider="ibm"} 1`)
}
