package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage/kubeapi"
)

// This file finds the settings by which other tools take a node with replicas, whatever storage says.

// +kubebuilder:rbac:roleName=viewer,groups=karpenter.sh,resources=nodeclaims;nodepools,verbs=list
// +kubebuilder:rbac:roleName=viewer,groups=upgrade.cattle.io,resources=plans,verbs=list

const karpenterPoolLabel = "karpenter.sh/nodepool"

// readForcedDrains needs the nodes and storage to have been read.
func (f *facts) readForcedDrains(ctx context.Context, api *kubeapi.API, management func() (client.Reader, error)) {
	holders := sets.New[string]()
	for _, report := range f.storage.Reports {
		for _, volume := range report.Volumes {
			for _, replica := range volume.Copies {
				if !report.ControlPlane && !volume.Local {
					holders.Insert(replica.Node)
				}
			}
		}
	}
	nodes := slices.DeleteFunc(slices.Clone(f.nodes), func(node corev1.Node) bool { return !holders.Has(node.Name) })
	if len(nodes) == 0 {
		return
	}
	f.readKarpenter(ctx, api, nodes)
	f.readMachines(ctx, management, nodes)
	f.readRebooters(ctx, api, nodes)
	f.readPlans(ctx, api, nodes)
	slices.SortFunc(f.forced, func(a, b ForcedDrain) int {
		return cmp.Or(cmp.Compare(a.Drainer, b.Drainer), cmp.Compare(a.Object, b.Object), cmp.Compare(a.Setting, b.Setting))
	})
}

// force records that a setting applies to a node.
func (f *facts) force(node string, d ForcedDrain) {
	at := slices.IndexFunc(f.forced, func(o ForcedDrain) bool { return o.Object == d.Object && o.Setting == d.Setting && o.Value == d.Value })
	if at < 0 {
		at, f.forced = len(f.forced), append(f.forced, d)
	}
	f.forced[at].Nodes = append(f.forced[at].Nodes, node)
}

// listOptional is list for a kind that the user need not be allowed to read.
func listOptional[T any](ctx context.Context, f *facts, api *kubeapi.API, source string, kind schema.GroupVersionKind, opts ...client.ListOption) []T {
	items, err := kubeapi.List[T](ctx, api, kind, opts...)
	if err != nil && !kubeapi.NotInstalled(err) && !apierrors.IsForbidden(err) {
		f.fail(source, err)
	}
	return items
}

func (f *facts) readKarpenter(ctx context.Context, api *kubeapi.API, nodes []corev1.Node) {
	if !slices.ContainsFunc(nodes, func(node corev1.Node) bool { return node.Labels[karpenterPoolLabel] != "" }) {
		return
	}
	type lifetime struct {
		ExpireAfter string `json:"expireAfter"`
		Grace       string `json:"terminationGracePeriod"`
	}
	type pool struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			Replicas *int `json:"replicas"`
			Template struct {
				Spec lifetime `json:"spec"`
			} `json:"template"`
		} `json:"spec"`
	}
	type claim struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              lifetime `json:"spec"`
		Status            struct {
			NodeName string `json:"nodeName"`
		} `json:"status"`
	}
	group := schema.GroupVersion{Group: "karpenter.sh", Version: "v1"}
	pools := listOptional[pool](ctx, f, api, "nodepools", group.WithKind("NodePool"))
	claims := listOptional[claim](ctx, f, api, "nodeclaims", group.WithKind("NodeClaim"))
	for _, node := range nodes {
		// A NodeClaim keeps the values that its pool had when it was made, so it may differ from the pool.
		var ofPool lifetime
		report := func(object string, l, unless lifetime) {
			if l.ExpireAfter != "" && l.ExpireAfter != "Never" && !sameDuration(l.ExpireAfter, unless.ExpireAfter) {
				f.force(node.Name, ForcedDrain{Drainer: "Karpenter", Object: object, Setting: "expireAfter", Value: l.ExpireAfter,
					Effect: "deletes a node of that age; only a pod to evict holds it back"})
			}
			if l.Grace != "" && !sameDuration(l.Grace, unless.Grace) {
				f.force(node.Name, ForcedDrain{Drainer: "Karpenter", Object: object, Setting: "terminationGracePeriod", Value: l.Grace,
					Effect: "removes a deleted node after that time, drained or not"})
			}
		}
		if at := slices.IndexFunc(pools, func(p pool) bool { return p.Name == node.Labels[karpenterPoolLabel] }); at >= 0 {
			p := pools[at]
			ofPool = p.Spec.Template.Spec
			report("NodePool "+p.Name, ofPool, lifetime{})
			if p.Spec.Replicas != nil {
				f.force(node.Name, ForcedDrain{Drainer: "Karpenter", Object: "NodePool " + p.Name, Setting: "replicas", Value: fmt.Sprint(*p.Spec.Replicas),
					Effect: "deletes nodes when that is lowered, despite the guard's shield"})
			}
		}
		if at := slices.IndexFunc(claims, func(c claim) bool { return c.Status.NodeName == node.Name }); at >= 0 {
			report("NodeClaim "+claims[at].Name, claims[at].Spec, ofPool)
		}
	}
}

func sameDuration(a, b string) bool {
	x, errA := time.ParseDuration(a)
	y, errB := time.ParseDuration(b)
	return errA == nil && errB == nil && x == y
}

func (f *facts) readMachines(ctx context.Context, management func() (client.Reader, error), nodes []corev1.Node) {
	const namespaceKey, skipKey = "cluster.x-k8s.io/cluster-namespace", "machine.cluster.x-k8s.io/exclude-node-draining"
	at := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Annotations[namespaceKey] != "" })
	if at < 0 || management == nil {
		return
	}
	reader, err := management()
	if err != nil {
		f.fail("machines", err)
		return
	}
	type machine struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			ProviderID string `json:"providerID"`
			Deletion   struct {
				DrainSeconds int `json:"nodeDrainTimeoutSeconds"`
			} `json:"deletion"`
		} `json:"spec"`
	}
	kind := schema.GroupVersionKind{Group: "cluster.x-k8s.io", Version: "v1beta2", Kind: "Machine"}
	for _, m := range listOptional[machine](ctx, f, &kubeapi.API{Reader: reader}, "machines", kind, client.InNamespace(nodes[at].Annotations[namespaceKey])) {
		i := slices.IndexFunc(nodes, func(node corev1.Node) bool { return node.Spec.ProviderID == m.Spec.ProviderID })
		if i < 0 || m.Spec.ProviderID == "" {
			continue
		}
		object := "Machine " + m.Namespace + "/" + m.Name
		if deployment := m.Labels["cluster.x-k8s.io/deployment-name"]; deployment != "" {
			object = "MachineDeployment " + m.Namespace + "/" + deployment
		}
		if seconds := m.Spec.Deletion.DrainSeconds; seconds > 0 {
			f.force(nodes[i].Name, ForcedDrain{Drainer: "Cluster API", Object: object, Setting: "nodeDrainTimeoutSeconds", Value: fmt.Sprint(seconds),
				Effect: "gives up a drain after that time; only a pre-drain hook holds it back"})
		}
		if value, skips := m.Annotations[skipKey]; skips {
			f.force(nodes[i].Name, ForcedDrain{Drainer: "Cluster API", Object: object, Setting: skipKey, Value: value,
				Effect: "deletes with no drain; only a pre-drain hook holds it back"})
		}
	}
}

func (f *facts) readRebooters(ctx context.Context, api *kubeapi.API, nodes []corev1.Node) {
	for _, set := range listOptional[appsv1.DaemonSet](ctx, f, api, "daemonsets", appsv1.SchemeGroupVersion.WithKind("DaemonSet")) {
		spec := set.Spec.Template.Spec
		for _, container := range spec.Containers {
			d, forces := forcedReboot(container)
			if !forces {
				continue
			}
			d.Object = "DaemonSet " + set.Namespace + "/" + set.Name
			for _, node := range nodes {
				if runs, _ := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: spec}).Match(&node); runs {
					f.force(node.Name, d)
				}
			}
		}
	}
}

func forcedReboot(container corev1.Container) (ForcedDrain, bool) {
	words := slices.Concat(container.Command, container.Args)
	switch {
	case strings.Contains(container.Image, "kured"):
		byEnv := slices.ContainsFunc(container.Env, func(e corev1.EnvVar) bool { return e.Name == "KURED_FORCE_REBOOT" && e.Value == "true" })
		return ForcedDrain{Drainer: "kured", Setting: "--force-reboot", Value: "true", Effect: "reboots when a drain fails or times out"},
			byEnv || slices.Contains(words, "--force-reboot") || slices.Contains(words, "--force-reboot=true")
	case strings.Contains(container.Image, "flatcar-linux-update-operator"):
		return ForcedDrain{Drainer: "Flatcar's update agent", Setting: "--grace-period", Value: flagValue(words, "grace-period", "600"),
			Effect: "reboots after that many seconds, drained or not"}, slices.ContainsFunc(words, func(w string) bool { return strings.HasSuffix(w, "update-agent") })
	}
	return ForcedDrain{}, false
}

func flagValue(words []string, name, otherwise string) string {
	for i, word := range words {
		switch flag, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "="); {
		case flag == name && joined:
			return value
		case flag == name && i+1 < len(words):
			return words[i+1]
		}
	}
	return otherwise
}

func (f *facts) readPlans(ctx context.Context, api *kubeapi.API, nodes []corev1.Node) {
	type plan struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			NodeSelector *metav1.LabelSelector `json:"nodeSelector"`
			Drain        *struct {
				DisableEviction bool `json:"disableEviction"`
			} `json:"drain"`
		} `json:"spec"`
	}
	for _, p := range listOptional[plan](ctx, f, api, "plans", schema.GroupVersionKind{Group: "upgrade.cattle.io", Version: "v1", Kind: "Plan"}) {
		d := ForcedDrain{Drainer: "system-upgrade-controller", Object: "Plan " + p.Namespace + "/" + p.Name, Setting: "drain", Value: "unset", Effect: "upgrades with no drain"}
		if p.Spec.Drain != nil {
			d.Setting, d.Value, d.Effect = "drain.disableEviction", "true", "deletes pods instead of evicting them"
		}
		selector, err := metav1.LabelSelectorAsSelector(p.Spec.NodeSelector)
		if err != nil || (p.Spec.Drain != nil && !p.Spec.Drain.DisableEviction) {
			continue
		}
		for _, node := range nodes {
			if selector.Matches(labels.Set(node.Labels)) {
				f.force(node.Name, d)
			}
		}
	}
}
