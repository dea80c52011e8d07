package retention

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/replank/replank/api/v1alpha1"
)

func TestOnlyAnOldRollThatNobodyNeedsIsPruned(t *testing.T) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	type roll = v1alpha1.NodeRoll
	label := func(key, value string) func(*roll) { return func(r *roll) { r.Labels = map[string]string{key: value} } }
	annotate := func(key, value string) func(*roll) { return func(r *roll) { r.Annotations[key] = value } }
	marked := annotate(v1alpha1.TerraformAnnotation, "roll/1")
	for name, c := range map[string]struct {
		change         func(*roll)
		pruned, looked bool
	}{
		"succeeded":                    {change: func(*roll) {}, pruned: true},
		"aborted":                      {change: func(r *roll) { r.Status.Phase = v1alpha1.RollAborted }, pruned: true},
		"our own":                      {change: label("app.kubernetes.io/managed-by", "replank"), pruned: true},
		"young":                        {change: func(r *roll) { r.Status.FinishedAt.Time = time.Now() }, looked: true},
		"named by a pool":              {change: func(r *roll) { r.Name = "named" }, looked: true},
		"halted":                       {change: func(r *roll) { r.Status.Phase = v1alpha1.RollHalted }},
		"no finish time":               {change: func(r *roll) { r.Status.FinishedAt = nil }},
		"a finalizer":                  {change: func(r *roll) { r.Finalizers = []string{"example.com/audit"} }},
		"kept":                         {change: annotate(v1alpha1.KeepAnnotation, "true")},
		"a WorkerPool's":               {change: func(r *roll) { r.Annotations = nil; label(v1alpha1.WorkerPoolLabel, "workers")(r) }, pruned: true},
		"a released hold's":            {change: func(r *roll) { r.Annotations = map[string]string{v1alpha1.HoldLabel: "a"} }, pruned: true},
		"a standing hold's":            {change: func(r *roll) { r.OwnerReferences = []metav1.OwnerReference{{Kind: "NodeHold", Controller: new(true)}} }},
		"a pipeline's":                 {change: func(r *roll) { r.Annotations = nil }},
		"a pipeline's, not to be kept": {change: func(r *roll) { r.Annotations = map[string]string{v1alpha1.KeepAnnotation: "false"} }},
		"a copy that kubectl applies":  {change: annotate("kubectl.kubernetes.io/last-applied-configuration", "{}")},
		"a killed apply's":             {change: marked},
		"aborted, marked":              {change: func(r *roll) { marked(r); r.Status.Phase = v1alpha1.RollAborted }, pruned: true},
		"Helm's":                       {change: label("app.kubernetes.io/managed-by", "Helm")},
		"Flux's":                       {change: label("kustomize.toolkit.fluxcd.io/name", "nodes")},
		"Argo CD's":                    {change: annotate("argocd.argoproj.io/tracking-id", "x")},
	} {
		old := &roll{
			ObjectMeta: metav1.ObjectMeta{Name: "workers-1", Annotations: map[string]string{v1alpha1.CommandAnnotation: "roll"}},
			Status:     v1alpha1.NodeRollStatus{Phase: v1alpha1.RollSucceeded, FinishedAt: new(metav1.NewMicroTime(time.Now().Add(-2 * time.Hour)))},
		}
		c.change(old)
		pool := &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Name: "workers"}, Status: v1alpha1.WorkerPoolStatus{Roll: "named"}}
		api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(old, pool).Build()
		key := client.ObjectKeyFromObject(old)
		result, err := (&reconciler{cached: api, live: api, period: time.Hour}).Reconcile(t.Context(), reconcile.Request{NamespacedName: key})
		if err != nil {
			t.Fatal(err)
		}
		pruned := api.Get(t.Context(), key, old) != nil || old.DeletionTimestamp != nil
		if pruned != c.pruned || (result.RequeueAfter > 0) != c.looked {
			t.Errorf("%s: pruned %t, and looks again after %s", name, pruned, result.RequeueAfter)
		}
	}
}
