package install_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/install"
	"github.com/replank/replank/internal/sandbox/binaries"
	"github.com/replank/replank/internal/sandbox/controlplane"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// emptyAPI returns a real API server without the CRDs.
func emptyAPI(t *testing.T) client.Client {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	bin, err := binaries.UserSources(io.Discard).Ensure(t.Context())
	must(t, err)
	authority, err := controlplane.NewAuthority()
	must(t, err)
	t.Chdir(t.TempDir())
	plane, err := controlplane.Start(t.Context(), controlplane.Config{Bin: bin, Authority: authority, TimeScale: 1, Failed: func(error) {}})
	must(t, err)
	t.Cleanup(plane.Stop)
	scheme := runtime.NewScheme()
	must(t, errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	plane.REST.ContentType = ""
	api, err := client.New(plane.REST, client.Options{Scheme: scheme})
	must(t, err)
	return api
}

// olderAPI returns a real API server whose CRDs lack keepName and podCounts.
func olderAPI(t *testing.T) (client.Client, []install.CRD) {
	api := emptyAPI(t)
	crds, err := install.Definitions()
	must(t, err)
	for _, crd := range crds {
		older := crd.BuiltIn.DeepCopy()
		fields := older.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
		spec := fields["spec"]
		spec.XValidations = slices.DeleteFunc(spec.XValidations, func(v apiextensionsv1.ValidationRule) bool { return strings.Contains(v.Rule, "self.keepName") })
		fields["spec"] = spec
		delete(spec.Properties, "keepName")
		delete(fields["status"].Properties, "podCounts")
		delete(fields["spec"].Properties["policy"].Properties, "consents")
		must(t, api.Create(t.Context(), older))
	}
	return install.Strict(api), crds
}

func TestOlderCRDsDropNothingSilently(t *testing.T) {
	api, crds := olderAPI(t)
	ctx := t.Context()
	pool := &v1alpha1.WorkerPool{ObjectMeta: metav1.ObjectMeta{Name: "workers"}}
	await(t, func() error { return api.Create(ctx, pool) })
	roll := &v1alpha1.NodeRoll{ObjectMeta: metav1.ObjectMeta{Name: "workers-1"}, Spec: v1alpha1.NodeRollSpec{Pools: []string{"workers"}}}
	await(t, func() error { return api.Create(ctx, roll) })
	replacement := &v1alpha1.NodeReplacement{ObjectMeta: metav1.ObjectMeta{Name: "a1"}, Spec: v1alpha1.NodeReplacementSpec{Roll: "workers-1", RollUID: roll.UID, Pool: "workers", Machine: "a1"}}
	await(t, func() error { return api.Create(ctx, replacement) })

	consenting := roll.DeepCopy()
	consenting.Spec.Policy.Consents = []v1alpha1.Consent{{Namespace: "shop", Accept: []v1alpha1.Risk{"JobFailure"}}}
	pool.Spec.KeepName = new(true)
	replacement.Status.PodCounts = map[string]v1alpha1.PodCount{"shop/Deployment/web": {Ready: 1}}
	applied := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"keepName": true}}}
	applied.SetGroupVersionKind(v1alpha1.GroupVersion().WithKind("WorkerPool"))
	applied.SetName("workers")
	for write, err := range map[string]error{
		"create": api.Create(ctx, &v1alpha1.NodeRoll{ObjectMeta: metav1.ObjectMeta{Name: "workers-2"}, Spec: consenting.Spec}),
		"patch":  api.Patch(ctx, consenting.DeepCopy(), client.MergeFrom(roll)),
		"update": api.Update(ctx, pool),
		"apply":  api.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner("test")),
		"status": api.Status().Update(ctx, replacement),
		"probe":  install.Probe(ctx, api),
	} {
		if !errors.Is(err, install.ErrOlder) || !strings.Contains(err.Error(), "replank install --crds") {
			t.Errorf("%s: %v", write, err)
		}
	}

	must(t, install.Apply(ctx, api, crds))
	await(t, func() error { return install.Probe(ctx, api) })
}

// await repeats a request until the API server has taken up a changed CRD.
func await(t *testing.T, request func() error) {
	t.Helper()
	var last error
	if wait.PollUntilContextTimeout(t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = request()
		return last == nil, nil
	}) != nil {
		t.Fatal(last)
	}
}
