package guard

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/replank/replank/internal/controller/poll"
)

const (
	// webhookPath is the path in the webhook's configuration.
	webhookPath     = "/evictions"
	shutdownTimeout = 5 * time.Second
	// certificatePause is the longest time between two looks at the certificate.
	certificatePause = time.Minute
)

// A server serves the webhook on every replica, whether or not that leads.
type server struct {
	address     string
	mgr         manager.Manager
	memory      *memory
	hook        *webhook
	certificate *certificate
	listening   atomic.Bool
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*server) NeedLeaderElection() bool { return false }

// Start listens only once memory is full, since a pod that it does not know is let go.
func (s *server) Start(ctx context.Context) error {
	if err := s.memory.fill(ctx, s.mgr.GetCache()); err != nil {
		return err
	}
	renewal := poll.New(certificatePause)
	s.memory.onChange(func(obj any) {
		if _, is := obj.(*admissionv1.ValidatingWebhookConfiguration); is {
			renewal.Demand()
		}
	})
	go renewal.Run(ctx, s.certificate.keep)

	mux := http.NewServeMux()
	mux.Handle("POST "+webhookPath, &admission.Webhook{Handler: s.hook})
	https := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(logr.ToSlogHandler(s.certificate.log), slog.LevelDebug),
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate.serving},
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.address)
	if err != nil {
		return fmt.Errorf("serve the guard's webhook: %w", err)
	}
	s.listening.Store(true)
	served := make(chan error, 1)
	go func() { served <- https.ServeTLS(listener, "", "") }()
	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	return https.Shutdown(ctx)
}

// ready keeps the Service from sending requests to a replica that cannot answer them. With the guard turned
// off there are none, and the replica must not hold up a rollout.
func (s *server) ready(*http.Request) error {
	if !s.listening.Load() || (s.certificate.current.Load() == nil && s.memory.view().registered) {
		return errors.New("the guard's webhook is not being served yet")
	}
	return nil
}
