package rook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
)

// joinTimeout is how long Rook waits for a new monitor to join the quorum.
const joinTimeout = 150 * time.Second

// monitors is the state of Rook's monitor health check.
type monitors struct {
	count int
	// made counts the monitors created so far, which determines the next one's name.
	made      int
	nextCheck time.Time
	outSince  map[string]time.Time
	// retried is set once an unscheduled monitor has been given a second timeout.
	retried bool
	// operator is the pod in which the last check ran.
	operator types.UID
}

func (m *monitors) nextName() string {
	name := ""
	for n := m.made; n >= 0; n = n/26 - 1 {
		name = string(rune('a'+n%26)) + name
	}
	m.made++
	return name
}

func (o *Operator) bootstrapMonitors(ctx context.Context) error {
	var taken []*corev1.Node
	nodes, homes := map[string]*corev1.Node{}, map[string]int{}
	for range o.mons.count {
		node := o.nodeForMonitor(taken, taken)
		if node == nil {
			return errors.New("too few nodes can take a monitor")
		}
		name := o.mons.nextName()
		taken, nodes[name], homes[name] = append(taken, node), node, o.home(node)
	}
	if err := o.Ceph.Found(ctx, homes); err != nil {
		return err
	}
	for name, node := range nodes {
		if err := o.deployMonitor(ctx, name, node); err != nil {
			return err
		}
	}
	return o.ensureBudget(ctx, budget(monApp+"-pdb", 1, "app", monApp))
}

func (o *Operator) home(node *corev1.Node) int {
	if o.Portable {
		return 0
	}
	return o.machine(node).Serial
}

// nodeForMonitor stands in for the scheduling of Rook's canary pod. It takes
// no node that has a monitor, and prefers an untainted one in a zone that has
// none of the peers.
func (o *Operator) nodeForMonitor(taken, peers []*corev1.Node) *corev1.Node {
	free := slices.DeleteFunc(o.usableNodes(), func(node *corev1.Node) bool {
		return slices.ContainsFunc(taken, func(other *corev1.Node) bool { return other.Name == node.Name })
	})
	if len(free) == 0 {
		return nil
	}
	penalty := func(node *corev1.Node) int {
		n := 2 * len(node.Spec.Taints)
		if slices.ContainsFunc(peers, func(peer *corev1.Node) bool { return o.machine(peer).Zone == o.machine(node).Zone }) {
			n++
		}
		return n
	}
	return slices.MinFunc(free, func(a, b *corev1.Node) int { return penalty(a) - penalty(b) })
}

func (o *Operator) deployMonitor(ctx context.Context, name string, node *corev1.Node) error {
	d := daemon(cluster.Mon, name)
	if o.Portable {
		d.Labels["pvc_name"] = d.Name
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{antiAffinityTerm(monApp)},
		}}
		if err := o.mountClaim(ctx, d, d.Name, o.machine(node).Zone); err != nil {
			return err
		}
	} else {
		pin(d, node.Name)
	}
	_, err := o.deployments.Create(ctx, d)
	return err
}

// checkMonitors follows Rook's monitor health check, which needs a quorum and
// deals with one monitor at a time.
func (o *Operator) checkMonitors(ctx context.Context) error {
	pod := o.operatorPod()
	restarted := pod != o.mons.operator
	if pod == "" || (!restarted && time.Now().Before(o.mons.nextCheck)) {
		return nil
	}
	spec, err := o.cephCluster(ctx)
	if err != nil {
		return err
	}
	o.mons.nextCheck = time.Now().Add(monSetting(spec, "interval", 45*time.Second))
	quorum, err := o.Ceph.Quorum(ctx)
	if err != nil {
		return err
	}
	// An operator that starts reconciles the budget whatever the labels are, and remembers no timeouts.
	if down := len(quorum.Map.Mons) - len(quorum.In); managesBudgets(spec) && (restarted || !o.skipsMonitors()) {
		if err := o.ensureBudget(ctx, budget(monApp+"-pdb", max(1-down, 0), "app", monApp)); err != nil {
			return err
		}
	}
	if restarted {
		o.mons.operator, o.mons.retried = pod, false
		clear(o.mons.outSince)
	}
	if restarted || o.skipsMonitors() {
		return nil
	}
	for _, mon := range quorum.Map.Mons {
		switch {
		case slices.Contains(quorum.In, mon.Name):
			delete(o.mons.outSince, mon.Name)
		case !o.overdue(mon.Name, monSetting(spec, "timeout", 10*time.Minute)):
		case len(quorum.Map.Mons) > o.mons.count:
			return o.removeMonitor(ctx, mon.Name)
		default:
			return o.failOver(ctx, mon.Name)
		}
	}
	return nil
}

// skipsMonitors reports whether the Deployment of any monitor has the label that suspends the health check.
func (o *Operator) skipsMonitors() bool {
	return slices.ContainsFunc(o.deployments.List(), func(d *appsv1.Deployment) bool {
		return d.Labels["app"] == monApp && metav1.HasLabel(d.ObjectMeta, skipLabel)
	})
}

// overdue reports whether a monitor that is out of quorum is to be replaced now.
func (o *Operator) overdue(name string, timeout time.Duration) bool {
	if timeout == 0 {
		return false
	}
	if o.mons.outSince[name].IsZero() {
		o.mons.outSince[name] = time.Now()
	}
	if d := o.deployments.Get(Namespace, monApp+"-"+name); d != nil && pinnedTo(d) != "" && o.nodes.Get("", pinnedTo(d)) == nil {
		return true
	}
	if time.Since(o.mons.outSince[name]) <= timeout {
		return false
	}
	scheduled := slices.ContainsFunc(o.podsOf(cluster.Mon, name), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	if o.mons.retried = !scheduled && !o.mons.retried; o.mons.retried {
		delete(o.mons.outSince, name)
	}
	return !o.mons.retried
}

func (o *Operator) failOver(ctx context.Context, old string) error {
	var taken, peers []*corev1.Node
	for _, pod := range o.pods.List() {
		if node := o.nodes.Get("", pod.Spec.NodeName); node != nil && pod.Labels["app"] == monApp {
			if taken = append(taken, node); pod.Labels[idLabel] != old {
				peers = append(peers, node)
			}
		}
	}
	node := o.nodeForMonitor(taken, peers)
	if node == nil {
		return fmt.Errorf("no node is free for the successor of monitor %s", old)
	}
	name := o.mons.nextName()
	o.Log.Info("rook fails a monitor over", "old", old, "new", name, "node", node.Name)
	if err := o.Ceph.NewMon(ctx, name, o.home(node)); err != nil {
		return err
	}
	if err := o.deployMonitor(ctx, name, node); err != nil {
		return err
	}
	err := wait.PollUntilContextTimeout(ctx, time.Second/2, joinTimeout, false, func(ctx context.Context) (bool, error) {
		quorum, err := o.Ceph.Quorum(ctx)
		return err == nil && slices.Contains(quorum.In, name), nil
	})
	if err != nil {
		return errors.Join(fmt.Errorf("monitor %s did not join: %w", name, err), o.removeMonitor(ctx, name))
	}
	return o.removeMonitor(ctx, old)
}

func (o *Operator) removeMonitor(ctx context.Context, name string) error {
	if d := o.deployments.Get(Namespace, monApp+"-"+name); d != nil {
		if err := o.deployments.Delete(ctx, d); err != nil {
			return err
		}
	}
	if err := o.Ceph.RemoveMon(ctx, name); err != nil {
		return err
	}
	return client.IgnoreNotFound(o.Kube.Client.Delete(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: named(monApp + "-" + name)}))
}
