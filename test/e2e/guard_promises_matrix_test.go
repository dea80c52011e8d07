//go:build matrix

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/test/harness"
)

// A guardBed has nodes with replicas, of which a, b and c are each in another zone.
type guardBed struct {
	rig
	a, b, c string
}

// Each step leaves the cluster whole for the next.
func TestGuardKeepsItsPromisesInEachStep(t *testing.T) {
	r := newGuardedRig(t, "--storage", "longhorn", "--nodes", "6", "--apps", "1", "--time-scale", "10", "--operator-arg=--guard-give-up-after=20s")
	nodes := r.Nodes(t)
	bed := guardBed{r, nodes[0].Name, nodes[1].Name, nodes[2].Name}
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"what is no part of a drain passes at once", bed.nonDrainsPass},
		{"no eviction overtakes its cordon, and a drainer that gives up leaves nothing", bed.drainerGivesUp},
		{"the certificate is repaired", bed.certificateIsRepaired},
		{"drainers take turns with each other and with a roll", bed.drainersTakeTurns},
		{"a holder may drain the node that is held for it", bed.ownHoldWorks},
		{"a node that has lost its replicas passes at once", bed.emptiedNodePasses},
		{"a roll of our own is never held", bed.ownRollWorks},
		{"a plain deletion is reported", bed.bypassIsReported},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

// podOn runs a pod that no PodDisruptionBudget covers, and deletes it when the step ends.
func (g guardBed) podOn(t *testing.T, node string, change ...func(*corev1.Pod)) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "visitor-"},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "visitor"}}},
	}
	for _, f := range change {
		f(pod)
	}
	if err := g.Client.Create(t.Context(), pod); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := g.Client.Delete(context.Background(), pod, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
			t.Error(err)
		}
	})
	harness.Eventually(t, "pod "+pod.Name+" to run", func(ctx context.Context) (bool, error) {
		err := g.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		return pod.Status.Phase == corev1.PodRunning, err
	})
	return pod
}

func (g guardBed) cordon(t *testing.T, name string, on bool) {
	t.Helper()
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on))
	if err := g.Client.Patch(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, patch); err != nil {
		t.Fatal(err)
	}
}

func (g guardBed) evict(t *testing.T, pod *corev1.Pod, options ...client.SubResourceCreateOption) error {
	return g.Client.SubResource("eviction").Create(t.Context(), pod, &policyv1.Eviction{}, options...)
}

func (g guardBed) wantRefused(t *testing.T, pod *corev1.Pod, texts ...string) {
	t.Helper()
	err := g.evict(t, pod)
	if !apierrors.IsTooManyRequests(err) || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(err.Error(), text) }) {
		t.Fatalf("the eviction got %v, want 429 with %q", err, texts)
	}
}

// wantUnheld fails if the guard refuses an eviction, or opens a hold, before the step ends.
func (g guardBed) wantUnheld(t *testing.T) (check func()) {
	t.Helper()
	before := g.GuardMetric(t, refusalsMetric)
	return func() {
		t.Helper()
		if refused, holds := g.GuardMetric(t, refusalsMetric)-before, g.holds(t); refused > 0 || len(holds) > 0 {
			t.Errorf("the guard refused %v evictions, and has %d holds", refused, len(holds))
		}
	}
}

func (g guardBed) holds(t *testing.T) []v1alpha1.NodeHold {
	t.Helper()
	var holds v1alpha1.NodeHoldList
	if err := g.Client.List(t.Context(), &holds, client.HasLabels{v1alpha1.GuardLabel}); err != nil {
		t.Fatal(err)
	}
	return holds.Items
}

func (g guardBed) awaitHold(t *testing.T, node, what string, reached func(v1alpha1.NodeHold) bool) {
	t.Helper()
	harness.Eventually(t, "the hold of "+node+" "+what, func(context.Context) (bool, error) {
		holds := g.holds(t)
		if slices.ContainsFunc(holds, func(h v1alpha1.NodeHold) bool { return h.Spec.Node == node && reached(h) }) {
			return true, nil
		}
		return false, fmt.Errorf("the holds are %+v", holds)
	})
}

func (g guardBed) awaitNoHolds(t *testing.T) {
	t.Helper()
	harness.Eventually(t, "the guard's holds to end", func(context.Context) (bool, error) {
		if holds := g.holds(t); len(holds) > 0 {
			return false, fmt.Errorf("the holds are %+v", holds)
		}
		return true, nil
	})
}

func (g guardBed) drain(t *testing.T, node string, flags ...string) *harness.Process {
	t.Helper()
	return harness.Start(t, g.Command(t, "kubectl", append([]string{"drain", node, "--ignore-daemonsets", "--delete-emptydir-data"}, flags...)...))
}

func (g guardBed) guarded(t *testing.T, name string) bool {
	t.Helper()
	return slices.ContainsFunc(g.Nodes(t), func(node corev1.Node) bool {
		return node.Name == name && metav1.HasAnnotation(node.ObjectMeta, v1alpha1.GuardedAnnotation)
	})
}

func (g guardBed) nonDrainsPass(t *testing.T) {
	defer g.wantUnheld(t)()
	outside, rehearsed := g.podOn(t, g.a), g.podOn(t, g.a)
	g.apply(t, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: replank, namespace: replank-system}, spec: {
  selector: {matchLabels: {app.kubernetes.io/name: replank}},
  template: {metadata: {labels: {app.kubernetes.io/name: replank}}, spec: {nodeName: "`+g.a+`", containers: [{name: operator, image: replank}]}}}}`)
	g.Kubectl(t, "-n", "replank-system", "rollout", "status", "deployment/replank")
	if !g.guarded(t, g.a) {
		t.Fatalf("node %s is not guarded", g.a)
	}
	if err := g.evict(t, outside); err != nil {
		t.Errorf("an eviction outside a drain: %v", err)
	}
	g.cordon(t, g.a, true)
	if err := g.evict(t, rehearsed, &client.SubResourceCreateOptions{CreateOptions: client.CreateOptions{DryRun: []string{metav1.DryRunAll}}}); err != nil {
		t.Errorf("a dry run: %v", err)
	}
	g.drain(t, g.a, "--dry-run=server", "--force", "--pod-selector", "!longhorn.io/component,!app").MustExit(t, 0, rehearsed.Name)
	g.drain(t, g.a, "--pod-selector", "app.kubernetes.io/name=replank").MustExit(t, 0, "evicted")
	g.cordon(t, g.a, false)
	g.Kubectl(t, "-n", "replank-system", "delete", "deployment", "replank", "--cascade=foreground")
}

func (g guardBed) drainerGivesUp(t *testing.T) {
	pod := g.podOn(t, g.a)
	g.Fault(t, "stall-rebuild")
	for range 20 {
		g.cordon(t, g.a, false)
		g.cordon(t, g.a, true)
		g.wantRefused(t, pod, "kubectl annotate --overwrite node "+g.a+" replank.dev/drain=reboot")
	}
	harness.Eventually(t, "the refusal to give storage's reason", func(context.Context) (bool, error) {
		err := g.evict(t, pod)
		return strings.Contains(fmt.Sprint(err), "is moving data off the node"), nil
	})
	g.awaitHold(t, g.a, "to be ended", func(h v1alpha1.NodeHold) bool { return h.Spec.Remove && h.DeletionTimestamp != nil })
	// The node is still cordoned, and the copy has not been made.
	g.Fault(t, "heal")
	g.awaitNoHolds(t)
	g.cordon(t, g.a, false)
	harness.Eventually(t, "the verdict to show nothing left", func(context.Context) (bool, error) {
		if violations := g.Verify(t).Violations(); len(violations) > 0 {
			return false, fmt.Errorf("%+v", violations)
		}
		return true, nil
	})
}

func (g guardBed) certificateIsRepaired(t *testing.T) {
	g.Kubectl(t, "-n", "kube-system", "patch", "secret", v1alpha1.GuardWebhook, "--type=merge", "-p", `{"data":null}`)
	g.Kubectl(t, "patch", "validatingwebhookconfiguration", v1alpha1.GuardWebhook, "--type=json", "-p", `[{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]`)
	harness.Eventually(t, "a new certificate to be trusted", func(ctx context.Context) (bool, error) {
		var secret corev1.Secret
		var config admissionv1.ValidatingWebhookConfiguration
		if err := g.Client.Get(ctx, client.ObjectKey{Namespace: "kube-system", Name: v1alpha1.GuardWebhook}, &secret); err != nil {
			return false, err
		}
		if err := g.Client.Get(ctx, client.ObjectKey{Name: v1alpha1.GuardWebhook}, &config); err != nil {
			return false, err
		}
		chain := secret.Data[corev1.TLSCertKey]
		return len(chain) > 0 && bytes.Contains(config.Webhooks[0].ClientConfig.CABundle, chain), nil
	})
	// The next step shows that the API server calls the webhook again.
}

func (g guardBed) drainersTakeTurns(t *testing.T) {
	g.Kubectl(t, "annotate", "node", g.a, "replank.dev/drain=reboot")
	g.drain(t, g.a).MustExit(t, 0, "holds replicas, so its drain waits for storage")
	g.awaitHold(t, g.a, "to be for a reboot", func(h v1alpha1.NodeHold) bool { return !h.Spec.Remove && h.Status.Phase == v1alpha1.HoldReady })

	kured := g.drain(t, g.b, "--as", "system:serviceaccount:kube-system:kured", "--as-group", "system:masters")
	g.awaitHold(t, g.b, "to wait for "+g.a, func(h v1alpha1.NodeHold) bool {
		return !h.Spec.Remove && hasReason(h.Status.Wait, "OtherDomainOffline")
	})
	roll := g.start(t, "reboot", "--node", g.c, "--yes", "--settle", "0", "--canary", "0")
	g.await(t, roll, milestone{"the roll to wait for " + g.a, func(j rollState) bool {
		return !j.roll.IsHold() && waitsFor("OtherDomainOffline").reached(j)
	}})

	g.Reboot(t, g.a)
	g.cordon(t, g.a, false)
	g.Kubectl(t, "annotate", "node", g.a, "replank.dev/drain-")
	kured.MustExit(t, 0)
	g.Reboot(t, g.b)
	g.cordon(t, g.b, false)
	roll.MustExit(t, 0)
	g.MustRebootOnce(t, g.MustVerify(t), g.a, g.b, g.c)
}

func (g guardBed) ownHoldWorks(t *testing.T) {
	defer g.wantUnheld(t)()
	g.start(t, "hold", g.b, "--yes", "--settle", "0").MustExit(t, 0)
	// A pod that tolerates everything is left for the holder's own drain.
	pod := g.podOn(t, g.b, func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	})
	if err := g.evict(t, pod); client.IgnoreNotFound(err) != nil {
		t.Errorf("the holder's eviction: %v", err)
	}
	g.start(t, "release", g.b).MustExit(t, 0)
}

func (g guardBed) emptiedNodePasses(t *testing.T) {
	g.drain(t, g.a).MustExit(t, 0, "Its data is moved off first")
	g.cordon(t, g.a, false)
	g.awaitNoHolds(t)
	harness.Eventually(t, "the guard's annotations to go", func(context.Context) (bool, error) { return !g.guarded(t, g.a), nil })
	defer g.wantUnheld(t)()
	g.podOn(t, g.a)
	g.drain(t, g.a, "--force", "--pod-selector", "!longhorn.io/component").MustExit(t, 0, "evicted")
	g.cordon(t, g.a, false)
}

func (g guardBed) ownRollWorks(t *testing.T) {
	defer g.wantUnheld(t)()
	g.Reset(t)
	g.roll(t, "--max-surge", "100%").MustExit(t, 0)
	g.wantRolled(t, 6)
	g.wantNoBypass(t)
}

func (g guardBed) bypassIsReported(t *testing.T) {
	node := g.Kubectl(t, "-n", "longhorn-system", "get", "replicas.longhorn.io", "-o", "jsonpath={.items[0].spec.nodeID}")
	g.Fault(t, "delete-machine", node)
	harness.Eventually(t, "the Event", func(context.Context) (bool, error) {
		return strings.Contains(g.bypassEvents(t), "node "+node+" was removed while it held replicas"), nil
	})
	if count := g.GuardMetric(t, bypassesMetric+`{how="removed"}`); count != 1 {
		t.Errorf("the guard counted %v removals, want 1", count)
	}
}
