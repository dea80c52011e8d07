package karpenter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/guard"
)

// A bed has the NodePool data, with the drifted and shielded nodes a and b. Each NodeClaim is named as its node.
type bed struct {
	*testing.T
	cluster client.Client
	remover *Remover
	// now starts on a Monday, at 12:00.
	now     time.Time
	off     bool
	held    string
	cleared string
	listErr error
}

func newBed(t *testing.T) *bed {
	b := &bed{T: t, now: time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)}
	kinds := runtime.NewScheme()
	b.ok(scheme.AddToScheme(kinds))
	b.cluster = fake.NewClientBuilder().WithScheme(kinds).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).
		WithInterceptorFuncs(interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, opts ...client.ListOption) error {
			if list.GetObjectKind().GroupVersionKind().Group == "karpenter.sh" && b.listErr != nil {
				return b.listErr
			}
			return c.List(ctx, list, opts...)
		}}).Build()
	b.newLeader()
	b.create(`{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: data, uid: pool, annotations: {karpenter.sh/nodepool-hash: "7", karpenter.sh/nodepool-hash-version: v3}},
	  spec: {template: {metadata: {labels: {team: db}}, spec: {expireAfter: Never, nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: disks},
	    requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [i4i, i7i], minValues: 2}, {key: tier, operator: In, values: [gold]}]}}},
	  status: {resources: {cpu: "32", nodes: "2"}}}`)
	for _, name := range []string{"a", "b"} {
		b.addNode(name, `{replank.dev/guarded: karpenter.sh/do-not-disrupt, karpenter.sh/do-not-disrupt: "true"}`)
		b.create(fmt.Sprintf(`{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: %[1]s, uid: %[1]s},
		  status: {providerID: %[1]s, conditions: [{type: Drifted, status: "True"}]}}`, name))
	}
	return b
}

func (b *bed) newLeader() {
	b.remover = New(b.cluster)
	b.remover.now = func() time.Time { return b.now }
}

func (b *bed) ok(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bed) parse(text string) (object map[string]any) {
	b.Helper()
	b.ok(yaml.Unmarshal([]byte(strings.ReplaceAll(text, "\t", " ")), &object))
	return object
}

func (b *bed) create(text string) {
	b.Helper()
	b.ok(b.cluster.Create(b.Context(), &unstructured.Unstructured{Object: b.parse(text)}))
}

func (b *bed) addNode(name, annotations string) {
	b.create(fmt.Sprintf(`{apiVersion: v1, kind: Node, spec: {providerID: %[1]s}, status: {capacity: {cpu: "16"}, conditions: [{type: Ready, status: "True"}]},
	  metadata: {name: %[1]s, annotations: %[2]s, labels: {karpenter.sh/nodepool: data, karpenter.sh/initialized: "true", karpenter.sh/capacity-type: on-demand,
	    topology.kubernetes.io/zone: zone-%[1]s, node.kubernetes.io/instance-type: i4i.4xlarge, karpenter.k8s.aws/instance-family: i4i}}}`, name, annotations))
}

func (b *bed) get(kind schema.GroupVersionKind, name string) *unstructured.Unstructured {
	b.Helper()
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	b.ok(b.cluster.Get(b.Context(), client.ObjectKey{Name: name}, object))
	return object
}

func (b *bed) patch(kind schema.GroupVersionKind, name, text string) {
	b.Helper()
	data, err := yaml.YAMLToJSON([]byte(text))
	b.ok(err)
	b.ok(b.cluster.Patch(b.Context(), b.get(kind, name), client.RawPatch(types.MergePatchType, data)))
}

func (b *bed) remove(kind schema.GroupVersionKind, name string) {
	b.Helper()
	b.ok(b.cluster.Delete(b.Context(), b.get(kind, name)))
}

func (b *bed) sync() ([]string, error) {
	var nodes corev1.NodeList
	b.ok(b.cluster.List(b.Context(), &nodes))
	var standings []guard.Standing
	for _, node := range nodes.Items {
		s := guard.Standing{Node: &node, Guarded: !b.off, Cleared: node.Name == b.cleared}
		if node.Name == b.held {
			s.Hold = &v1alpha1.NodeHold{}
		}
		standings = append(standings, s)
	}
	b.now = b.now.Add(2 * syncPause)
	return b.remover.Sync(b.Context(), standings)
}

func (b *bed) want(nodes ...string) {
	b.Helper()
	wanted, err := b.sync()
	if b.ok(err); !slices.Equal(wanted, nodes) {
		b.Fatalf("Karpenter wants %v, not %v", wanted, nodes)
	}
}

// successors returns the NodeClaims that we made, and fails unless there are that many.
func (b *bed) successors(count int) []unstructured.Unstructured {
	b.Helper()
	var claims unstructured.UnstructuredList
	claims.SetGroupVersionKind(claimKind().GroupVersion().WithKind("NodeClaimList"))
	b.ok(b.cluster.List(b.Context(), &claims))
	made := slices.DeleteFunc(claims.Items, func(c unstructured.Unstructured) bool { return len(c.GetName()) == 1 })
	if len(made) != count {
		b.Fatalf("there are %d successors, not %d", len(made), count)
	}
	return made
}

// join does what Karpenter does with the only successor, whose node is called new.
func (b *bed) join() (claim string) {
	b.Helper()
	successor := b.successors(1)[0]
	annotations := successor.GetAnnotations()
	delete(annotations, poolHash)
	delete(annotations, poolHashVersion)
	text, err := yaml.Marshal(annotations)
	b.ok(err)
	b.addNode("new", "{"+strings.ReplaceAll(string(text), "\n", ", ")+"}")
	b.patch(claimKind(), successor.GetName(), `{status: {providerID: new, conditions: [{type: Initialized, status: "True"}]}}`)
	return successor.GetName()
}

func (b *bed) wantEvent(text string) {
	b.Helper()
	var events eventsv1.EventList
	b.ok(b.cluster.List(b.Context(), &events))
	if !slices.ContainsFunc(events.Items, func(e eventsv1.Event) bool { return strings.Contains(e.Note, text) }) {
		b.Errorf("no Event says %q: %v", text, events.Items)
	}
}

func (b *bed) wantAnnotations(node string, want map[string]string) {
	b.Helper()
	if got := b.get(nodeKind(), node).GetAnnotations(); len(got)+len(want) > 0 && !cmp.Equal(got, want) {
		b.Errorf("node %s has the annotations %v, not %v", node, got, want)
	}
}

func TestDriftedNodesGoOneAtATimeEachAfterItsSuccessor(t *testing.T) {
	b := newBed(t)
	b.want()
	b.newLeader()
	b.want()
	b.wantEvent("waits for its successor")
	claim := b.join()
	b.want("a")
	b.held, b.cleared = "a", "a"
	b.patch(nodeKind(), "a", `{metadata: {finalizers: [karpenter.sh/termination]}}`)
	b.want("a")
	if b.get(nodeKind(), "a").Object["spec"].(map[string]any)["unschedulable"] != nil {
		t.Error("a node was cordoned though Karpenter may yet keep it")
	}
	b.remove(nodeKind(), "a")
	b.want("a")
	b.successors(1)
	if b.get(nodeKind(), "a").Object["spec"].(map[string]any)["unschedulable"] != true {
		t.Error("a node that is being deleted was not cordoned")
	}
	b.patch(nodeKind(), "a", `{metadata: {finalizers: null}}`)
	b.want()
	b.successors(2)
	b.wantAnnotations("new", map[string]string{doNotDisrupt: "true", v1alpha1.GuardedAnnotation: doNotDisrupt})
	if left := b.get(claimKind(), claim).GetAnnotations(); len(left) != 2 {
		t.Errorf("the NodeClaim was left with %v", left)
	}
}

func TestSuccessorMirrorsThePoolAndTheOldMachine(t *testing.T) {
	b := newBed(t)
	b.want()
	got := b.successors(1)[0]
	got.SetName("")
	got.SetResourceVersion("")
	want := b.parse(`{apiVersion: karpenter.sh/v1, kind: NodeClaim,
	  metadata: {labels: {karpenter.sh/nodepool: data, karpenter.k8s.aws/ec2nodeclass: disks, team: db, tier: gold},
	    annotations: {karpenter.sh/nodepool-hash: "7", karpenter.sh/nodepool-hash-version: v3, karpenter.sh/do-not-disrupt: "true", replank.dev/successor-of: a},
	    ownerReferences: [{apiVersion: karpenter.sh/v1, kind: NodePool, name: data, uid: pool}]},
	  spec: {expireAfter: Never, nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: disks}, requirements: [
	    {key: karpenter.k8s.aws/instance-family, operator: In, values: [i4i, i7i]}, {key: tier, operator: In, values: [gold]},
	    {key: topology.kubernetes.io/zone, operator: In, values: [zone-a]}, {key: karpenter.sh/capacity-type, operator: In, values: [on-demand]},
	    {key: node.kubernetes.io/instance-type, operator: In, values: [i4i.4xlarge]}]}}`)
	if diff := cmp.Diff(want, got.Object); diff != "" {
		t.Error(diff)
	}
}

func TestSuccessorIsNotPinnedToWhatThePoolNoLongerAllows(t *testing.T) {
	const zone, size, cpus = corev1.LabelTopologyZone, corev1.LabelInstanceTypeStable, "karpenter.k8s.aws/instance-cpu"
	old := map[string]string{zone: "a", size: "large", cpus: "2"}
	for want, r := range map[string]requirement{
		"[b] [large]":     {zone, "In", []string{"b"}},
		"[xlarge] [a]":    {size, "In", []string{"xlarge"}},
		"[2] [a]":         {cpus, "Gt", []string{"2"}},
		"[2] [a] [large]": {cpus, "Gte", []string{"2"}},
	} {
		var values []string
		for _, p := range pinned([]requirement{r}, old) {
			values = append(values, fmt.Sprint(p.Values))
		}
		if got := strings.Join(values, " "); got != want {
			t.Errorf("with %v the requirements have the values %s, not %s", r, got, want)
		}
	}
}

func TestBudgetsDecideWhetherAnythingBegins(t *testing.T) {
	for budgets, successors := range map[string]int{
		`{nodes: "0"}`:   0,
		`{nodes: "0%"}`:  0,
		`{nodes: "10%"}`: 1,
		`{nodes: "5"}, {nodes: "0", reasons: [Drifted]}`:      0,
		`{nodes: "0", reasons: [Empty]}`:                      1,
		`{nodes: "0", schedule: "0 9 * * mon", duration: 8h}`: 0,
		`{nodes: "0", schedule: "0 9 * * mon", duration: 2h}`: 1,
		`{nodes: "5", schedule: "at noon", duration: 2h}`:     0,
	} {
		t.Run(budgets, func(t *testing.T) {
			b := newBed(t)
			b.patch(poolKind(), "data", `{spec: {disruption: {budgets: [`+budgets+`]}}}`)
			b.want()
			b.successors(successors)
		})
	}
}

func TestBudgetThatClosesEndsTheHoldAndKeepsTheSuccessor(t *testing.T) {
	b := newBed(t)
	b.want()
	b.join()
	b.held = "a"
	b.patch(poolKind(), "data", `{spec: {disruption: {budgets: [{nodes: "0"}]}}}`)
	b.want()
	b.wantEvent("allows no drift")
	b.held = ""
	b.patch(poolKind(), "data", `{spec: {disruption: null}}`)
	b.want("a")
	b.successors(1)
}

func TestNodeThatKarpenterWouldKeepIsPassedOver(t *testing.T) {
	pod := func(b *bed, metadata string) {
		b.create(`{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: shop, ` + metadata + `}, spec: {nodeName: a}}`)
	}
	budget := func(b *bed) {
		pod(b, `labels: {app: p}`)
		b.create(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: p, namespace: shop}, spec: {selector: {matchLabels: {app: p}}}}`)
	}
	for why, keep := range map[string]func(*bed){
		"not the guard's":               func(b *bed) { b.patch(nodeKind(), "a", `{metadata: {annotations: {replank.dev/guarded: ""}}}`) },
		"pod shop/p has the annotation": func(b *bed) { pod(b, `annotations: {karpenter.sh/do-not-disrupt: "true"}`) },
		"PodDisruptionBudget shop/p":    budget,
	} {
		b := newBed(t)
		keep(b)
		b.want()
		b.join()
		b.want("b")
		b.wantEvent(why)
	}
	b := newBed(t)
	budget(b)
	b.patch(claimKind(), "a", `{spec: {terminationGracePeriod: 1h}}`)
	b.want()
	b.join()
	b.want("a")
}

func TestPoolThatCannotGrowGetsNoSuccessor(t *testing.T) {
	for why, spec := range map[string]string{"is static": `{replicas: 2}`, "limit of cpu": `{limits: {cpu: 47}}`, "limit of nodes": `{limits: {cpu: 48, nodes: 2}}`} {
		b := newBed(t)
		b.patch(poolKind(), "data", `{spec: `+spec+`}`)
		b.want("a")
		b.successors(0)
		b.wantEvent(why)
	}
}

func TestDeletedSuccessorIsMadeAgainAfterAPause(t *testing.T) {
	b := newBed(t)
	b.want()
	b.remove(claimKind(), b.successors(1)[0].GetName())
	b.want()
	b.successors(0)
	b.now = b.now.Add(successorPause)
	b.want()
	b.successors(1)
}

func TestDeletedClaimIsWantedWhateverTheBudget(t *testing.T) {
	b := newBed(t)
	b.patch(poolKind(), "data", `{spec: {disruption: {budgets: [{nodes: "0"}]}}}`)
	b.patch(claimKind(), "b", `{metadata: {finalizers: [karpenter.sh/termination]}, status: {conditions: null}}`)
	b.remove(claimKind(), "b")
	b.want("b")
}

func TestTurningOffLeavesOnlyThePoolsOwnShield(t *testing.T) {
	for template, want := range map[string]map[string]string{`{}`: nil, `{karpenter.sh/do-not-disrupt: "true"}`: {doNotDisrupt: "true"}} {
		b := newBed(t)
		b.patch(poolKind(), "data", `{spec: {template: {metadata: {annotations: `+template+`}}}}`)
		b.want()
		claim := b.join()
		b.off = true
		b.want()
		b.wantAnnotations("new", want)
		if left := b.get(claimKind(), claim).GetAnnotations(); len(left) != 2+len(want) {
			t.Errorf("the NodeClaim was left with %v", left)
		}
	}
}

func TestNodeIsShieldedWhateverItRuns(t *testing.T) {
	node := &corev1.Node{}
	if shield := New(nil).Shield(node); shield != "" {
		t.Errorf("a node that is not Karpenter's gets the shield %s", shield)
	}
	if wanted, err := New(nil).Sync(t.Context(), []guard.Standing{{Node: node, Guarded: true}}); wanted != nil || err != nil {
		t.Errorf("a cluster without Karpenter gave %v, %v", wanted, err)
	}
	node.Labels = map[string]string{poolLabel: "data"}
	if shield := New(nil).Shield(node); shield != doNotDisrupt {
		t.Errorf("the shield is %q", shield)
	}
}

func TestUnreadableClaimsReleaseNothing(t *testing.T) {
	b := newBed(t)
	b.want()
	b.join()
	b.listErr = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	if _, err := b.sync(); err == nil {
		t.Error("a missing permission went unreported")
	}
	b.wantAnnotations("new", map[string]string{doNotDisrupt: "true", successorOf: "a"})
}
