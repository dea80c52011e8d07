package guard

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	admissionreview "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/marks"
)

const kured = "system:serviceaccount:kube-system:kured"

func TestEvictionsThatPassAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		pod, user string
		change    func(*admissionreview.AdmissionRequest)
		reads     int
	}{
		"from a cordoned node without replicas": {pod: "c"},
		"outside a drain":                       {pod: "b", reads: 1},
		"of an unknown pod":                     {pod: "gone"},
		"of the operator":                       {pod: "operator"},
		"as a dry run":                          {pod: "a", change: func(r *admissionreview.AdmissionRequest) { r.DryRun = new(true) }},
		"as kubectl's dry run": {pod: "a", change: func(r *admissionreview.AdmissionRequest) {
			r.Object.Raw = []byte(`{"deleteOptions":{"dryRun":["All"]}}`)
		}},
		"by the descheduler":             {pod: "a", user: "system:serviceaccount:kube-system:descheduler-sa"},
		"by the vertical pod autoscaler": {pod: "a", user: "system:serviceaccount:vpa:vpa-vertical-pod-autoscaler-updater"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			b.create(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: "default", Name: "operator", Labels: map[string]string{"app.kubernetes.io/name": "replank", "pod-template-hash": "abc"},
					OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "replank-abc", Controller: new(true)}},
				},
				Spec: corev1.PodSpec{NodeName: "a"},
			})
			b.change("a", cordoned)
			b.change("c", cordoned)
			b.catchUp()
			if c.change == nil {
				c.change = func(*admissionreview.AdmissionRequest) {}
			}
			response := b.evict(c.pod, c.user, c.change)
			holds, err := holdsIn(t.Context(), b.api)
			if !response.Allowed || len(holds) > 0 || err != nil || b.reads != c.reads {
				t.Errorf("allowed is %t after %d reads, with the holds %v (%v); want true after %d, with none", response.Allowed, b.reads, holds, err, c.reads)
			}
		})
	}
}

func TestWhatADrainIsTakenToBeFor(t *testing.T) {
	const accounts = "system:serviceaccount:"
	saysReboot := annotated(v1alpha1.DrainAnnotation, v1alpha1.DrainForReboot)
	for name, c := range map[string]struct {
		user           string
		node           []func(*corev1.Node)
		assumeReboot   bool
		remove, advice bool
	}{
		"a person":                     {user: person, remove: true, advice: true},
		"a person whose name is kured": {user: "kured", remove: true, advice: true},
		"an account that ends alike":   {user: accounts + "default:secured-notkured", remove: true, advice: true},
		"a misspelt annotation":        {user: person, node: []func(*corev1.Node){annotated(v1alpha1.DrainAnnotation, "rebot")}, remove: true, advice: true},
		"the annotation":               {user: person, node: []func(*corev1.Node){saysReboot}},
		"the policy":                   {user: person, assumeReboot: true},
		"kured":                        {user: kured},
		"kured from a Helm release":    {user: accounts + "ops:nightly-kured"},
		"system-upgrade-controller":    {user: accounts + "system-upgrade:system-upgrade"},
		"the same, from Rancher":       {user: accounts + "cattle-system:system-upgrade-controller"},
		"OpenShift's machine config":   {user: accounts + "openshift-machine-config-operator:machine-config-controller"},
		"Flatcar's agent":              {user: accounts + "reboot-coordinator:flatcar-linux-update-agent"},
		"fleetlock":                    {user: accounts + "default:fleetlock"},
		"tuppr":                        {user: accounts + "system-upgrade:tuppr"},
		"the annotation over kured and the policy": {
			user: kured, assumeReboot: true, node: []func(*corev1.Node){annotated(v1alpha1.DrainAnnotation, v1alpha1.DrainForRemoval)}, remove: true, advice: true,
		},
		"OpenShift's machine API over both": {user: accounts + "openshift-machine-api:machine-api-controllers", assumeReboot: true, node: []func(*corev1.Node){saysReboot}, remove: true},
		"Gardener over both":                {user: accounts + "kube-system:machine-controller-manager", assumeReboot: true, node: []func(*corev1.Node){saysReboot}, remove: true},
		"Karpenter's taint over both":       {assumeReboot: true, node: []func(*corev1.Node){saysReboot, uncordoned, tainted("karpenter.sh/disrupted")}, remove: true},
		"the autoscaler's taint over both":  {assumeReboot: true, node: []func(*corev1.Node){saysReboot, uncordoned, tainted(marks.ToBeDeletedTaint)}, remove: true},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t, func(o *Options) { o.AssumeReboot = c.assumeReboot })
			b.change("a", append([]func(*corev1.Node){cordoned}, c.node...)...)
			b.catchUp()
			response := b.evict("a", c.user)
			if response.Allowed || response.Result.Code != http.StatusTooManyRequests || b.reads > 0 {
				t.Fatalf("the answer is %+v after %d reads, want 429 from memory", response.AdmissionResponse, b.reads)
			}
			if hold := b.hold(); hold == nil || hold.Spec.Remove != c.remove || hold.Spec.Drainer == "" {
				t.Errorf("the hold is %+v, want one with a drainer and remove %t", hold, c.remove)
			}
			if strings.Contains(response.Result.Message, "kubectl annotate --overwrite node a replank.dev/drain=reboot") != c.advice {
				t.Errorf("the refusal is %q, want advice on reboots: %t", response.Result.Message, c.advice)
			}
		})
	}
}

func TestAnEvictionCannotOvertakeItsCordon(t *testing.T) {
	b := newBed(t)
	b.change("a", cordoned)
	if b.evict("a", person).Allowed || b.hold() == nil {
		t.Error("the eviction passed before the watch showed the cordon")
	}
	// The leader's watch may show the hold before the cordon.
	b.leader.memory.apply(nil, b.hold())
	if b.must(b.leader.pass(t.Context())); b.hold() == nil {
		t.Error("the new hold was ended")
	}
}

func TestAFailedReadHoldsNoEviction(t *testing.T) {
	b := newBed(t)
	if b.readErr = errors.New("timeout"); !b.evict("a", person).Allowed {
		t.Error("an eviction outside a drain was refused")
	}
}

func TestEvictionsPassOnlyWhileTheHoldIsSafe(t *testing.T) {
	b := newBed(t)
	b.drain("a", person)
	b.drain("b", person)
	want := func(allowed bool, when string) {
		t.Helper()
		if b.evict("a", person).Allowed != allowed || b.evict("b", person).Allowed {
			t.Errorf("%s, want allowed to be %t for node a, and false for b", when, allowed)
		}
	}
	b.work(v1alpha1.DeleteFirst, v1alpha1.Copying, "CopyingData")
	want(false, "while data is copied")
	b.grant()
	want(true, "once the hold is safe")
	b.work(v1alpha1.DeleteFirst, v1alpha1.Held, "StorageWorsened")
	want(false, "after storage has worsened")

	b.grant()
	hold := b.hold()
	hold.Finalizers = []string{v1alpha1.HoldFinalizer}
	b.must(errors.Join(b.api.Update(t.Context(), hold), b.api.Delete(t.Context(), hold)))
	b.catchUp()
	want(false, "while the hold is being released")
}

func TestAHoldDoesNotCoverALaterNodeOfTheSameName(t *testing.T) {
	b := newBed(t)
	b.drain("a", person)
	b.grant()
	b.must(b.api.Delete(t.Context(), b.node("a")))
	b.addNode("a", time.Now())
	b.change("a", annotated(v1alpha1.GuardedAnnotation, ""))
	b.drain("a", person)
	if b.pass(); b.hold() != nil {
		t.Error("the earlier node's hold was kept")
	}
}

func TestTheRefusalGivesStoragesReason(t *testing.T) {
	b := newBed(t)
	b.drain("a", kured)
	hold := b.hold()
	hold.Status.Wait = &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Message: "zone b is offline", Remedy: "Bring node b back."}}
	b.must(b.api.Update(t.Context(), hold))
	b.catchUp()
	want := "node a holds replicas, so its drain waits for storage: zone b is offline. Bring node b back. See `kubectl get nodehold guard-a`."
	if got := b.evict("a", kured).Result.Message; got != want {
		t.Errorf("the refusal is %q, want %q", got, want)
	}
}

func TestAHoldForARebootLetsNoRemovalPass(t *testing.T) {
	b := newBed(t)
	b.drain("a", kured)
	b.grant()
	if !b.evict("a", kured).Allowed || b.evict("a", person).Allowed {
		t.Error("want kured's eviction allowed, and a person's refused")
	}
	if b.hold() != nil {
		t.Fatal("the hold for a reboot was kept")
	}
	b.work(v1alpha1.Stop, v1alpha1.Done, "")
	if b.drain("a", person); !b.hold().Spec.Remove {
		t.Error("the next hold is not for a removal")
	}
}

func TestDrainsOfANodeThatOurOwnWorkHas(t *testing.T) {
	for name, c := range map[string]struct {
		method  v1alpha1.Method
		phase   v1alpha1.ReplacementPhase
		taint   string
		allowed bool
	}{
		"a replacement that still copies":       {method: v1alpha1.Surge, phase: v1alpha1.Copying},
		"a deletion, which Cluster API drains":  {method: v1alpha1.Surge, phase: v1alpha1.Deleting, allowed: true},
		"a stop that storage has not allowed":   {method: v1alpha1.Stop, phase: v1alpha1.Preparing},
		"a command that drains again":           {method: v1alpha1.Stop, phase: v1alpha1.Maintaining, allowed: true},
		"a holder who drains again":             {method: v1alpha1.Stop, phase: v1alpha1.Held, allowed: true},
		"a held node that Karpenter would take": {method: v1alpha1.Stop, phase: v1alpha1.Held, taint: "karpenter.sh/disrupted"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBed(t)
			if b.change("a", cordoned); c.taint != "" {
				b.change("a", tainted(c.taint))
			}
			b.work(c.method, c.phase, v1alpha1.ReasonAwaitingRelease)
			if allowed := b.evict("a", person).Allowed; allowed != c.allowed || (b.hold() == nil) != c.allowed {
				t.Errorf("allowed is %t with the hold %v, want %t", allowed, b.hold(), c.allowed)
			}
		})
	}
}

func TestTheLongestNodeNamesGetHoldsOfTheirOwn(t *testing.T) {
	one, other := holdName(strings.Repeat("n", 252)+"1"), holdName(strings.Repeat("n", 252)+"2")
	if faults := validation.IsDNS1123Subdomain(one); one == other || len(faults) > 0 {
		t.Errorf("the names are %s and %s: %v", one, other, faults)
	}
}

func TestStoragesKeptPodsAreRefusedWhileTheWorkloadsPass(t *testing.T) {
	b := newBed(t)
	b.create(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "daemon"}, Spec: corev1.PodSpec{NodeName: "a"}})
	b.drain("a", person)
	b.grant()
	rep := &v1alpha1.NodeReplacement{}
	b.must(b.api.Get(t.Context(), client.ObjectKey{Name: "a"}, rep))
	rep.Status.InPlace.KeptPods = []string{"default/daemon"}
	b.must(b.api.Update(t.Context(), rep))
	b.catchUp()
	if workload, daemon := b.evict("a", person), b.evict("daemon", person); !workload.Allowed || daemon.Allowed {
		t.Errorf("allowed is %t for the workload and %t for the kept pod, want true and false", workload.Allowed, daemon.Allowed)
	}
}
