package guard

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net/url"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
)

const (
	certificateLife = 365 * 24 * time.Hour
	renewBefore     = certificateLife / 3
	// previousKey in the Secret holds the certificate before the present one, which the other replica may
	// still be serving.
	previousKey = "previous.crt"
)

// A certificate keeps the webhook's self-signed certificate in a Secret, and the API server's trust in it. Every
// replica does so, and their writes are conditional.
type certificate struct {
	reader  client.Reader
	writer  client.Client
	log     logr.Logger
	current atomic.Pointer[tls.Certificate]
}

func (c *certificate) serving(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if current := c.current.Load(); current != nil {
		return current, nil
	}
	return nil, errors.New("the guard has no certificate yet")
}

// keep is sync for a poller.
func (c *certificate) keep(ctx context.Context) (minPause time.Duration) {
	if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return c.sync(ctx, time.Now()) }); err != nil && ctx.Err() == nil {
		c.log.Error(err, "The webhook's certificate cannot be kept")
	}
	return 0
}

func (c *certificate) sync(ctx context.Context, now time.Time) error {
	var config admissionv1.ValidatingWebhookConfiguration
	if err := c.reader.Get(ctx, client.ObjectKey{Name: v1alpha1.GuardWebhook}, &config); err != nil || len(config.Webhooks) == 0 {
		return client.IgnoreNotFound(err)
	}
	target := &config.Webhooks[0].ClientConfig
	host, namespace, err := addressOf(target)
	if err != nil {
		return err
	}
	var secret corev1.Secret
	if err := c.reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: v1alpha1.GuardWebhook}, &secret); err != nil {
		return err
	}
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil || pair.Leaf.VerifyHostname(host) != nil || now.Add(renewBefore).After(pair.Leaf.NotAfter) {
		if pair, err = c.issue(ctx, &secret, host); err != nil {
			return err
		}
	}
	// The new certificate is served only once it is trusted.
	if bundle := slices.Concat(secret.Data[corev1.TLSCertKey], secret.Data[previousKey]); !bytes.Equal(target.CABundle, bundle) {
		target.CABundle = bundle
		if err := c.writer.Update(ctx, &config); err != nil {
			return err
		}
	}
	c.current.Store(&pair)
	return nil
}

func (c *certificate) issue(ctx context.Context, secret *corev1.Secret, host string) (tls.Certificate, error) {
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: host, MaxAge: certificateLife})
	if err != nil {
		return tls.Certificate{}, err
	}
	// The Secret may have lost the certificate that the replicas serve.
	var previous []byte
	if served := c.current.Load(); served != nil {
		for _, der := range served.Certificate {
			previous = append(previous, pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der})...)
		}
	} else if _, err := cert.ParseCertsPEM(secret.Data[corev1.TLSCertKey]); err == nil {
		previous = secret.Data[corev1.TLSCertKey]
	}
	secret.Data = map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key, previousKey: previous}
	if err := c.writer.Update(ctx, secret); err != nil {
		return tls.Certificate{}, err
	}
	c.log.Info("Issued the webhook's certificate", "host", host)
	return tls.X509KeyPair(chain, key)
}

// addressOf returns the name by which the API server calls the webhook, and the namespace of its Secret.
func addressOf(target *admissionv1.WebhookClientConfig) (host, namespace string, err error) {
	if service := target.Service; service != nil {
		return service.Name + "." + service.Namespace + ".svc", service.Namespace, nil
	}
	address, err := url.Parse(ptr.Deref(target.URL, ""))
	if err != nil {
		return "", "", err
	}
	return address.Hostname(), metav1.NamespaceSystem, nil
}
