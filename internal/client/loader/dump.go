package loader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/manifest/dump"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/provider/clouds"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
	"github.com/replank/replank/internal/storage/systems"
)

const (
	planLiveRemedy = "Plan against the live cluster before the roll."
	builtInKinds   = "nodes,pods,daemonsets,deployments,replicasets,statefulsets,jobs,hpa,poddisruptionbudgets," +
		"services,validatingwebhookconfigurations,persistentvolumes,volumeattachments,csidrivers"

	// DumpCommand dumps all that a plan needs, except the objects of a storage system.
	DumpCommand = "kubectl get " + builtInKinds + " -A -o yaml"
)

// Offline reads a dump. Whatever the dump cannot show is listed in Unchecked.
func Offline(ctx context.Context, d *dump.Dump, scheme *runtime.Scheme, opts clouds.Options, roll *v1alpha1.NodeRoll, now time.Time) (*Result, error) {
	b := newBuilder(d, scheme, roll.DeepCopy(), now)
	nodes, err := b.putNodes(ctx)
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return nil, errors.New("the dump has no nodes. Make it with `" + DumpCommand + "`")
	}
	if err := b.putPoolsFromNodes(nodes, opts); err != nil {
		return nil, err
	}
	if err := b.putDumped(ctx, d); err != nil {
		return nil, err
	}
	b.noteNamespaces(d)
	if err := b.putRolls(ctx); err != nil {
		return nil, err
	}
	if err := b.putDumpedStorage(ctx, d); err != nil {
		return nil, err
	}
	if b.Snapshot.ServerVersion = d.ServerVersion; d.ServerVersion == "" {
		b.unchecked(reasonNoServerVersion, "The dump does not tell the API server's version, so version skew was not checked.",
			"Add the output of `kubectl version -o yaml` to it, after a line of --- or as a .yaml file in its folder.")
	}
	if d.PassedOver.Count > 0 {
		b.unchecked(reasonFilesPassedOver, d.PassedOver.String()+".", "")
	}
	return &b.Result, nil
}

func (b *builder) putPoolsFromNodes(nodes []corev1.Node, opts clouds.Options) error {
	if b.Roll.Spec.InPlace != nil {
		return nil
	}
	if err := clouds.ManagedNode(nodes, b.Roll.Spec.Targets.Nodes); err != nil {
		return err
	}
	pools, err := clouds.PoolsFromNodes(nodes, opts)
	if err != nil {
		return err
	}
	var names []string
	for _, pool := range pools {
		names = append(names, pool.Name)
	}
	for _, name := range b.Roll.Spec.Pools {
		at := slices.IndexFunc(pools, func(pool provider.Pool) bool { return pool.Name == name })
		if at < 0 {
			return cmp.Or(clouds.ManagedPool(nodes, name), unknownPool(name, names))
		}
		if m := b.Roll.Spec.Migration; m != nil {
			pools[at].CopyFindings = copyFindings(pools[at], m.To)
		}
		b.Snapshot.PutPool(name, snapshot.GoalOf(b.Roll), pools[at], b.At)
	}
	if targets := &b.Roll.Spec.Targets; !targets.All && len(targets.Nodes) == 0 {
		targets.All = true
		b.unchecked(reasonOutdatedUnknown, "Only the cloud can tell which machines are outdated, so this plan replaces them all.", planLiveRemedy)
	}
	b.unchecked(reasonCloudNotAsked, "The cloud was not asked about its settings, the goal, or machines that have no node.", planLiveRemedy)
	return nil
}

// putDumped adds the dump's objects of the built-in kinds, and notes the checks that a missing kind rules
// out.
func (b *builder) putDumped(ctx context.Context, d *dump.Dump) error {
	var missing []string
	for _, of := range otherKinds() {
		kind, err := apiutil.GVKForObject(of, b.scheme)
		if err != nil {
			return err
		}
		if !d.Has(kind) {
			missing = append(missing, kind.Kind)
		} else if err := b.put(ctx, of); err != nil {
			return err
		}
	}
	b.Snapshot.NoDaemonSets = slices.Contains(missing, "DaemonSet")
	b.Snapshot.NoWebhooks = slices.Contains(missing, "ValidatingWebhookConfiguration")
	for _, kind := range missing {
		if loss := b.consequenceOfMissing(kind); loss != "" {
			b.unchecked(reasonNotInDump, fmt.Sprintf("The dump has no %ss, so %s.", kind, loss), fullDumpRemedy)
			if kind == "Pod" || (kind == "PersistentVolume" && b.mayHaveVolumes(d)) {
				b.markStorageGap()
			}
		}
	}
	return nil
}

// mayHaveVolumes tells a dump that leaves out PersistentVolumes from that of a cluster which has none.
func (b *builder) mayHaveVolumes(d *dump.Dump) bool {
	for pod := range b.Snapshot.Pods() {
		if len(pod.PVCs) > 0 {
			return true
		}
	}
	_, partial := d.PodNamespaces()
	return partial
}

// markStorageGap records that the latest of the unchecked findings is about storage.
func (b *builder) markStorageGap() {
	b.storageGaps = append(b.storageGaps, b.Unchecked[len(b.Unchecked)-1])
}

// putDumpedStorage adds the storage status. A system that cannot be checked from the dump is noted as
// unchecked and is not a blocker, since the roll itself will ask it.
func (b *builder) putDumpedStorage(ctx context.Context, d *dump.Dump) (err error) {
	stopping := b.stopping()
	if b.Storage, err = systems.New(&kubeapi.API{Reader: d}).WaitForStatus(ctx, stopping); err != nil {
		return err
	}
	reports, failures := b.Storage.Reports, b.Storage.Failures
	remedies := map[string]string{}
	for _, system := range systems.Dumpable() {
		_, reported := reports[system.Name]
		pods := b.namespaceOf(system.ManagerApp)
		if !d.Has(system.NodeKind) && failures[system.Name] == "" && (reported || pods != nil) {
			failures[system.Name] = "the dump has no nodes." + system.NodeKind.Group
		}
		if _, failed := failures[system.Name]; failed {
			// The system's own pods and PodDisruptionBudgets must not be taken for workloads.
			reports[system.Name] = storage.Report{Pods: pods}
			remedies[system.Name] = "Make a full dump: `kubectl get " + builtInKinds + "," + system.Resources + " -A -o yaml`"
		}
	}
	askLiveRemedy := planLiveRemedy
	if b.Roll.IsHold() {
		askLiveRemedy = "Ask the live cluster, without --from."
	}
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		b.unchecked(ReasonStorageNotAsked, fmt.Sprintf("The copies of data in %s were not checked: %s.", name, failures[name]), cmp.Or(remedies[name], askLiveRemedy))
		b.markStorageGap()
	}
	clear(failures)
	b.Snapshot.PutStorage(b.Storage, stopping, b.At)
	return nil
}

// namespaceOf returns a selector for the namespace of a pod with the given label "app", or nil.
func (b *builder) namespaceOf(app string) []storage.PodSelector {
	for pod := range b.Snapshot.Pods() {
		if pod.Labels["app"] == app {
			return []storage.PodSelector{{Namespace: pod.Namespace}}
		}
	}
	return nil
}

const (
	fullDumpRemedy = "If the cluster has any, make a full dump: `" + DumpCommand + "`"
	// maxNamedNamespaces shortens the list, since a must-gather has dozens of namespaces.
	maxNamedNamespaces = 6
)

// consequenceOfMissing says what cannot be checked in a dump that lacks a kind. It is empty for the kinds
// that only add detail to what the pods show.
func (b *builder) consequenceOfMissing(kind string) string {
	switch kind {
	case "Pod":
		return "nothing is known of the workloads to move"
	case "DaemonSet":
		return "their pods are taken to have a live owner"
	case "PodDisruptionBudget":
		return "a PodDisruptionBudget that never allows an eviction would go unnoticed"
	case "PersistentVolume":
		return "sole copies of data and the zones of volumes were not checked"
	case "VolumeAttachment":
		return "attached volumes were not checked"
	case "Job":
		for pod := range b.Snapshot.Pods() {
			if pod.Owner.Kind == "Job" && !pod.Finished {
				return "a running Job that an eviction would fail would go unnoticed"
			}
		}
	}
	return ""
}

// noteNamespaces notes that a dump covers only some namespaces, as most tools do by default. Otherwise "No
// blockers" would seem to hold for the whole cluster.
func (b *builder) noteNamespaces(d *dump.Dump) {
	names, partial := d.PodNamespaces()
	if !partial {
		return
	}
	has := "has no pods"
	if len(names) > 0 {
		has = "has pods from " + strings.Join(names[:min(len(names), maxNamedNamespaces)], ", ")
	}
	if more := len(names) - maxNamedNamespaces; more > 0 {
		has += fmt.Sprintf(" and %d more", more)
	}
	b.unchecked(reasonSomeNamespaces, "The dump was made namespace by namespace, and "+has+". Workloads in any other namespace were not checked.",
		fullDumpRemedy)
}
