package metrics

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
)

const (
	// listTimeout limits how long a scrape waits for a cache that has not synced yet.
	listTimeout = 5 * time.Second
	// finishedRollTTL is how long a finished roll keeps its series. That is long enough for a graph to
	// show the end of the roll, and limits the cardinality of the label roll.
	finishedRollTTL = time.Hour
)

// objects is a collector that reads the cache at each scrape, so no series outlives its object.
type objects struct {
	reader  client.Reader
	log     logr.Logger
	leading context.Context
}

// Describe sends nothing, which makes this an unchecked collector whose series may come and go.
func (*objects) Describe(chan<- *prometheus.Desc) {}

// Collect leaves out a kind that cannot be read, and reports the others.
func (o *objects) Collect(metrics chan<- prometheus.Metric) {
	if o.leading.Err() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(o.leading, listTimeout)
	defer cancel()
	list := func(into client.ObjectList) bool {
		err := o.reader.List(ctx, into, client.UnsafeDisableDeepCopy)
		// The operator also runs without the CRD of NodeHolds.
		if err != nil && !meta.IsNoMatchError(err) {
			o.log.Error(err, "Could not read objects for metrics")
		}
		return err == nil
	}
	out := gauges(metrics)

	var rolls v1alpha1.NodeRollList
	var replacements v1alpha1.NodeReplacementList
	if list(&rolls) && list(&replacements) {
		out.rolls(rolls.Items, replacements.Items, time.Now())
	}
	var pools v1alpha1.WorkerPoolList
	list(&pools)
	for _, pool := range pools.Items {
		out.ready("WorkerPool", pool.Name, pool.Status.Conditions)
	}
	var addons v1alpha1.ClusterAddonList
	list(&addons)
	for _, addon := range addons.Items {
		out.ready("ClusterAddon", addon.Name, addon.Status.Conditions)
	}
	var zfsPools v1alpha1.ZFSPoolList
	list(&zfsPools)
	for _, pool := range zfsPools.Items {
		out.ready("ZFSPool", pool.Name, pool.Status.Conditions)
	}
	var holds v1alpha1.NodeHoldList
	list(&holds)
	for i := range holds.Items {
		out.hold(&holds.Items[i], time.Now())
	}
}

// gauges receives the series of one scrape.
type gauges chan<- prometheus.Metric

func (g gauges) set(name, help string, value float64, labels prometheus.Labels) {
	desc := prometheus.NewDesc(name, help, nil, labels)
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	g <- metric
}

func (g gauges) ready(kind, name string, conditions []metav1.Condition) {
	value, reason := 0.0, "Unknown"
	if ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady); ready != nil {
		reason = ready.Reason
		if ready.Status == metav1.ConditionTrue {
			value = 1
		}
	}
	g.set("replank_"+strings.ToLower(kind)+"_ready", "1 if the "+kind+" is Ready, with the reason of that condition.",
		value, prometheus.Labels{"name": name, "reason": reason})
}

func (g gauges) hold(hold *v1alpha1.NodeHold, now time.Time) {
	g.set("replank_nodehold_phase", "1 for the phase that a NodeHold is in.", 1,
		prometheus.Labels{"name": hold.Name, "node": hold.Spec.Node, "phase": string(cmp.Or(hold.Status.Phase, v1alpha1.HoldPending))})
	g.set("replank_nodehold_age_seconds", "How long ago a NodeHold was created.", now.Sub(hold.CreationTimestamp.Time).Seconds(),
		prometheus.Labels{"name": hold.Name, "node": hold.Spec.Node})
}

func (g gauges) rolls(rolls []v1alpha1.NodeRoll, replacements []v1alpha1.NodeReplacement, now time.Time) {
	byRoll := map[types.UID][]*v1alpha1.NodeReplacement{}
	for i := range replacements {
		r := &replacements[i]
		byRoll[r.Spec.RollUID] = append(byRoll[r.Spec.RollUID], r)
	}
	for i := range rolls {
		if roll := &rolls[i]; roll.Status.FinishedAt == nil || now.Sub(roll.Status.FinishedAt.Time) < finishedRollTTL {
			g.roll(roll, byRoll[roll.UID], now)
		}
	}
}
