package bench

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	admissionreview "k8s.io/api/admission/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/test/harness"
)

// BenchmarkGuard times the webhook's answer to evictions that it does not hold. It calls as the API server does:
// at the registered address, over TLS, with the registered trust.
func BenchmarkGuard(b *testing.B) {
	const warmUp, calls = 100, 2000
	s := harness.UpGuarded(b, "--storage", "longhorn", "--nodes", "3", "--apps", "1", "--boot", "1s", "--pod-start", "200ms")
	var pods corev1.PodList
	if err := s.Client.List(b.Context(), &pods, client.InNamespace("default")); err != nil {
		b.Fatal(err)
	}
	stored, bare := &pods.Items[0], podWithoutReplicas(b, s)
	if !slices.ContainsFunc(s.Nodes(b), func(node corev1.Node) bool {
		return node.Name == stored.Spec.NodeName && metav1.HasAnnotation(node.ObjectMeta, v1alpha1.GuardedAnnotation)
	}) {
		b.Fatalf("node %s holds no replicas", stored.Spec.NodeName)
	}
	allows := webhookOf(b, s)
	var all []target
	for _, c := range []struct {
		name string
		pod  *corev1.Pod
	}{{"no-replicas", bare}, {"undrained", stored}} {
		once(b, c.name, func(b *testing.B) {
			var took []time.Duration
			for range warmUp + calls {
				began := time.Now()
				if allowed, err := allows(b.Context(), c.pod); !allowed {
					b.Fatalf("the eviction was not allowed: %v", err)
				}
				took = append(took, time.Since(began))
			}
			b.ReportMetric(milliseconds(quantile(took[warmUp:], 0.5)), "median-ms")
			all = append(all, target{c.name + "-p99-ms", milliseconds(quantile(took[warmUp:], 0.99)), 10})
		})
	}
	// A guard that allowed everything would be fast too.
	s.Kubectl(b, "cordon", stored.Spec.NodeName)
	if allowed, err := allows(b.Context(), stored); allowed || err != nil {
		b.Fatalf("a drain's eviction was not refused: %v", err)
	}
	targets(b, all...)
}

// podWithoutReplicas returns a pod on a cordoned Node that storage knows nothing of.
func podWithoutReplicas(b *testing.B, s *harness.Sandbox) *corev1.Pod {
	meta := metav1.ObjectMeta{Namespace: "default", Name: "bare"}
	pod := &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: meta.Name, Containers: []corev1.Container{{Name: "main", Image: "main"}}}}
	for _, obj := range []client.Object{&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: meta.Name}, Spec: corev1.NodeSpec{Unschedulable: true}}, pod} {
		if err := s.Client.Create(b.Context(), obj); err != nil {
			b.Fatal(err)
		}
	}
	// The webhook would answer as well for a pod that had gone.
	b.Cleanup(func() {
		if err := s.Client.Get(context.Background(), client.ObjectKeyFromObject(pod), pod); err != nil {
			b.Errorf("the pod did not last: %v", err)
		}
	})
	return pod
}

// webhookOf returns a function that asks the guard about a pod's eviction.
func webhookOf(b *testing.B, s *harness.Sandbox) func(context.Context, *corev1.Pod) (allowed bool, err error) {
	var config admissionv1.ValidatingWebhookConfiguration
	if err := s.Client.Get(b.Context(), client.ObjectKey{Name: v1alpha1.GuardWebhook}, &config); err != nil {
		b.Fatal(err)
	}
	registered, roots := config.Webhooks[0].ClientConfig, x509.NewCertPool()
	roots.AppendCertsFromPEM(registered.CABundle)
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	return func(ctx context.Context, pod *corev1.Pod) (bool, error) {
		body := fmt.Appendf(nil, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE",
			"kind":{"group":"policy","version":"v1","kind":"Eviction"},"resource":{"version":"v1","resource":"pods"},"subResource":"eviction",
			"namespace":%q,"name":%q,"userInfo":{"username":"admin"},
			"object":{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"namespace":%[1]q,"name":%[2]q},"deleteOptions":{}}}}`, pod.Namespace, pod.Name)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, *registered.URL, bytes.NewReader(body))
		if err != nil {
			return false, err
		}
		request.Header.Set("Content-Type", "application/json")
		response, err := caller.Do(request)
		if err != nil {
			return false, err
		}
		defer response.Body.Close()
		var review admissionreview.AdmissionReview
		if body, err = io.ReadAll(response.Body); err == nil {
			err = json.Unmarshal(body, &review)
		}
		return review.Response != nil && review.Response.Allowed, err
	}
}
