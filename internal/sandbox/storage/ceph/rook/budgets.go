package rook

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
)

const (
	// drainHoldTime is how long Rook keeps a drain's state although the placement groups are clean.
	drainHoldTime = time.Minute
	// maintenanceTimeout is how long a drained domain keeps noout, unless the CephCluster says otherwise.
	maintenanceTimeout = 30 * time.Minute
	// flagCheckInterval is how often the noout flags are checked while no drain begins or ends.
	flagCheckInterval = 15 * time.Second
)

var cleanState = regexp.MustCompile(`^active(\+(clean|deep|scrubbing|snaptrim|snaptrim_wait))+$`)

// A drain is what Rook keeps in its ConfigMap rook-ceph-pdbstatemap.
type drain struct {
	// domain is the one failure domain whose OSDs may go, if any.
	domain string
	noout  bool
	// began is when domain was chosen, and seen when an OSD was last found down.
	began, seen time.Time
}

// An outage is the OSDs whose pods are not Ready, and their failure domains.
type outage struct {
	osds []string
	// drained is the part of down where the OSD's node is cordoned or gone.
	all, down, drained sets.Set[string]
}

// Stall has the OSDs' budgets stay as they are, as when Rook misses a drain.
func (o *Operator) Stall(on bool) { o.stalled.Store(on) }

// reconcileOSDBudgets follows Rook's cluster disruption controller.
func (o *Operator) reconcileOSDBudgets(ctx context.Context) error {
	if o.stalled.Load() || o.operatorPod() == "" {
		return nil
	}
	spec, err := o.cephCluster(ctx)
	if err != nil || !managesBudgets(spec) {
		return err
	}
	pgs, err := o.Ceph.PGs(ctx)
	if err != nil {
		return err
	}
	clean := !slices.ContainsFunc(pgs, func(pg cluster.PG) bool { return !cleanState.MatchString(pg.State) })
	out := o.outage()
	excluded := o.drain.update(out, clean, time.Now(), o.Scaled(drainHoldTime))
	return errors.Join(o.ensureBudgets(ctx, o.osdBudgets(out, excluded)), o.ensureNoout(ctx, out, nooutTime(spec)))
}

func (o *Operator) outage() outage {
	out := outage{all: sets.New[string](), down: sets.New[string](), drained: sets.New[string]()}
	for _, d := range o.deployments.List() {
		if d.Labels["app"] != osdApp {
			continue
		}
		id, domain := d.Labels[osdLabel], d.Labels[locationLabel+o.FailureDomain]
		out.all.Insert(domain)
		if d.Status.ReadyReplicas > 0 {
			for _, pod := range o.podsOf(cluster.OSD, id) {
				o.osdNodes[string(d.UID)] = pod.Spec.NodeName
			}
			continue
		}
		out.osds = append(out.osds, id)
		out.down.Insert(domain)
		if last := o.osdNodes[string(d.UID)]; last != "" {
			if node := o.nodes.Get("", last); node == nil || node.Spec.Unschedulable {
				out.drained.Insert(domain)
			}
		}
	}
	return out
}

// update advances the drain's state, and returns the OSDs to exclude from the default
// PodDisruptionBudget.
func (d *drain) update(out outage, clean bool, now time.Time, doubt time.Duration) (excluded []string) {
	switch {
	case clean && out.drained.Len() == 0:
		*d = drain{}
		return out.osds
	case clean:
		if d.seen.IsZero() {
			d.seen = now
		}
		if now.Sub(d.seen) >= doubt {
			return out.osds
		}
	case len(out.osds) > 0:
		if out.drained.Len() > 0 && !out.drained.Has(d.domain) {
			*d = drain{domain: sets.List(out.drained)[0], noout: true, began: now}
		} else if !out.down.Has(d.domain) {
			*d = drain{domain: sets.List(out.down)[0], began: now}
		}
		d.seen = now
	}
	return nil
}

func (o *Operator) osdBudgets(out outage, excluded []string) []*policyv1.PodDisruptionBudget {
	if o.drain.domain == "" {
		idle := budget(osdApp, 1, "app", osdApp)
		if len(excluded) > 0 {
			idle.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: osdLabel, Operator: metav1.LabelSelectorOpNotIn, Values: excluded}}
		}
		return []*policyv1.PodDisruptionBudget{idle}
	}
	var blocking []*policyv1.PodDisruptionBudget
	for _, domain := range sets.List(out.all) {
		if domain != o.drain.domain {
			blocking = append(blocking, budget(fmt.Sprintf("%s-%s-%s", osdApp, o.FailureDomain, domain), 0, locationLabel+o.FailureDomain, domain))
		}
	}
	return blocking
}

func budget(name string, maxUnavailable int, label, value string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{ObjectMeta: named(name), Spec: policyv1.PodDisruptionBudgetSpec{
		MaxUnavailable: new(intstr.FromInt(maxUnavailable)),
		Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{label: value}},
	}}
}

// ensureBudgets makes the new budgets before it deletes the old, as Rook does, so
// for a moment they overlap.
func (o *Operator) ensureBudgets(ctx context.Context, wanted []*policyv1.PodDisruptionBudget) error {
	names := sets.New[string]()
	for _, b := range wanted {
		names.Insert(b.Name)
		if err := o.ensureBudget(ctx, b); err != nil {
			return err
		}
	}
	for _, b := range o.budgets.List() {
		if strings.HasPrefix(b.Name, osdApp) && !names.Has(b.Name) {
			if err := o.budgets.Delete(ctx, b); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Operator) ensureBudget(ctx context.Context, wanted *policyv1.PodDisruptionBudget) error {
	current := o.budgets.Get(Namespace, wanted.Name)
	if current == nil {
		_, err := o.budgets.Create(ctx, wanted)
		return err
	}
	if equality.Semantic.DeepEqual(current.Spec, wanted.Spec) {
		return nil
	}
	next := current.DeepCopy()
	next.Spec = wanted.Spec
	return o.budgets.Patch(ctx, current, next)
}

// ensureNoout sets noout on the drained domain, and takes it off all others,
// whoever set it.
func (o *Operator) ensureNoout(ctx context.Context, out outage, lasts time.Duration) error {
	if o.flagged == o.drain.domain && time.Since(o.flaggedAt) < flagCheckInterval {
		return nil
	}
	o.flagged, o.flaggedAt = o.drain.domain, time.Now()
	osdMap, err := o.Ceph.OSDMap(ctx)
	if err != nil {
		return err
	}
	var commands []cluster.Command
	for domain := range out.all {
		wanted := domain == o.drain.domain && o.drain.noout && time.Since(o.drain.began) < o.Scaled(lasts)
		if wanted == slices.Contains(osdMap.BucketFlags[domain], "noout") {
			continue
		}
		command := cluster.Command{Prefix: "osd unset-group", Flags: "noout", Who: []string{domain}}
		if wanted {
			command.Prefix = "osd set-group"
		}
		commands = append(commands, command)
	}
	return o.Ceph.Tell(ctx, commands...)
}
