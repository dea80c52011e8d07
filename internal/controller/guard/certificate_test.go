package guard

import (
	"bytes"
	"crypto/x509"
	"testing"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
)

// Both replicas must be trusted throughout, although one of them makes each change.
func TestTheCertificateIsIssuedRepairedAndRenewed(t *testing.T) {
	b := newBed(t)
	config, secret := &admissionv1.ValidatingWebhookConfiguration{}, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "ops", Name: v1alpha1.GuardWebhook}}
	b.create(secret)
	edit := func(change func()) {
		b.must(b.api.Get(t.Context(), client.ObjectKey{Name: v1alpha1.GuardWebhook}, config))
		b.must(b.api.Get(t.Context(), client.ObjectKeyFromObject(secret), secret))
		change()
		b.must(b.api.Update(t.Context(), config))
		b.must(b.api.Update(t.Context(), secret))
	}
	one, other := &certificate{reader: b.api, writer: b.api, log: logr.Discard()}, &certificate{reader: b.api, writer: b.api, log: logr.Discard()}
	if _, err := one.serving(nil); err == nil {
		t.Error("a certificate is served before there is one")
	}
	wantTrusted := func(when string, c *certificate) {
		t.Helper()
		b.must(b.api.Get(t.Context(), client.ObjectKey{Name: v1alpha1.GuardWebhook}, config))
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(config.Webhooks[0].ClientConfig.CABundle)
		served, err := c.serving(nil)
		if err == nil {
			_, err = served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "guard.ops.svc"})
		}
		if err != nil {
			t.Fatalf("%s: %v", when, err)
		}
	}

	var last []byte
	for _, step := range []struct {
		when   string
		change func()
		later  time.Duration
		issues bool
	}{
		{"on installation", func() {
			config.Webhooks = []admissionv1.ValidatingWebhook{{ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "ops", Name: "guard"}}}}
		}, 0, true},
		{"after half a year", func() {}, certificateLife / 2, false},
		{"without the bundle", func() { config.Webhooks[0].ClientConfig.CABundle = nil }, 0, false},
		{"with an emptied Secret", func() { secret.Data = nil }, 0, true},
		{"with a damaged key", func() { secret.Data[corev1.TLSPrivateKeyKey] = []byte("damaged") }, 0, true},
		{"after nine months", func() {}, certificateLife * 3 / 4, true},
	} {
		edit(step.change)
		b.must(one.sync(t.Context(), time.Now().Add(step.later)))
		if wantTrusted(step.when, one); last != nil {
			wantTrusted(step.when+", the other replica", other)
		}
		b.must(other.sync(t.Context(), time.Now()))
		now := one.current.Load().Leaf.Raw
		if issued := !bytes.Equal(now, last); issued != step.issues || !bytes.Equal(now, other.current.Load().Leaf.Raw) {
			t.Errorf("%s: issued is %t, want %t and the same certificate on both replicas", step.when, issued, step.issues)
		}
		last = now
	}

	edit(func() { config.Webhooks[0].ClientConfig.Service.Name = "renamed" })
	b.must(one.sync(t.Context(), time.Now()))
	b.must(one.current.Load().Leaf.VerifyHostname("renamed.ops.svc"))
}
