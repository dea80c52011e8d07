package daemon

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/replank/replank/internal/sandbox/cloud"
	clouds "github.com/replank/replank/internal/sandbox/cloud/registry"
	"github.com/replank/replank/internal/sandbox/controlplane"
	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/guard"
	"github.com/replank/replank/internal/sandbox/judge"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/machine"
	"github.com/replank/replank/internal/sandbox/storage"
	models "github.com/replank/replank/internal/sandbox/storage/registry"
	"github.com/replank/replank/internal/sandbox/workload"
	"github.com/replank/replank/internal/sandbox/workload/production"
)

// startTimeout is generous, since several sandboxes may share a busy machine.
const startTimeout = 5 * time.Minute

// sandbox is the daemon's parts. Each is nil until it has started.
type sandbox struct {
	spec Spec
	stop context.CancelCauseFunc
	log  *slog.Logger

	authority *controlplane.Authority
	plane     *controlplane.ControlPlane
	client    kubernetes.Interface
	informers informers.SharedInformerFactory
	fleet     *fleet.Fleet
	wire      cloud.Wire
	cloud     cloud.Cloud
	cloudURL  string
	kubelets  interface{ CatchUp(context.Context) error }
	storage   storage.Model
	judge     *judge.Judge

	// emulated is the kubelets, unless they are real. Real ones have a rack, and workloads with clients.
	emulated *kubelet.Kubelets
	rack     *machine.Rack
	clients  []judge.Client

	// guard starts when calls are already being answered.
	guard atomic.Pointer[guard.Guard]

	// faulty is set from a fault's injection until the next heal.
	faulty atomic.Bool
}

func (s *sandbox) start(ctx context.Context) error {
	s.log = slog.New(slog.NewTextHandler(os.Stderr, nil))
	klog.SetSlogLogger(s.log)
	ctrllog.SetLogger(logr.FromSlogHandler(s.log.Handler()))
	for _, step := range []struct {
		what string
		run  func(context.Context) error
	}{
		{"the control plane", s.startControlPlane},
		{"the cloud", s.startCloud},
		{"the kubelets", s.startKubelets},
		{"the cloud's adoption of the nodes", s.awaitAdoption},
		{"the apps and storage", s.startWorkload},
		{"the judge", s.startJudge},
		{"the env file", s.publish},
		{"the guard", s.startGuard},
	} {
		limit := max(startTimeout, time.Duration(s.spec.Nodes)*time.Second)
		timeout := time.AfterFunc(limit, func() { s.stop(fmt.Errorf("%s took over %v", step.what, limit)) })
		err := step.run(ctx)
		timeout.Stop()
		if err != nil {
			return err
		}
		s.log.Info("ready: " + step.what)
	}
	return nil
}

func (s *sandbox) startControlPlane(ctx context.Context) (err error) {
	var inside []netip.Addr
	if s.spec.HasRealKubelets() {
		inside = []netip.Addr{machine.Router(), controlplane.ServiceAddress()}
	}
	if s.authority, err = controlplane.NewAuthority(inside...); err != nil {
		return fmt.Errorf("generate certificates: %w", err)
	}
	config := controlplane.Config{
		Bin: s.spec.Bin, Authority: s.authority, TimeScale: s.spec.TimeScale, Failed: s.stop,
		PodNetwork: s.spec.Storage == "mayastor" || s.spec.HasRealKubelets(), RealKubelets: s.spec.HasRealKubelets(),
	}
	if s.spec.ControlPlane > 0 {
		s.plane, err = controlplane.New(config)
	} else {
		s.plane, err = controlplane.Start(ctx, config)
	}
	if err != nil {
		return err
	}
	if s.client, err = kubernetes.NewForConfig(s.plane.REST); err != nil {
		return err
	}
	s.informers = informers.NewSharedInformerFactory(s.client, 0)
	return nil
}

func (s *sandbox) startCloud(ctx context.Context) (err error) {
	options := fleet.Options{Boot: s.spec.Boot}
	if s.spec.HasRealKubelets() {
		options.Network = machine.Network()
	}
	s.fleet = fleet.New(options)
	s.cloud, err = clouds.Clouds()[s.spec.Cloud](ctx, cloud.Config{
		Fleet: s.fleet, Wire: &s.wire, Nodes: s.spec.Nodes, Zones: s.spec.Zones, Program: s.spec.Karpenter,
		REST: rest.CopyConfig(s.plane.REST), Dir: s.spec.Dir.State(), TimeScale: s.spec.TimeScale, Log: s.log,
	})
	if err != nil {
		return err
	}
	if handler := s.cloud.Handler(); handler != nil {
		s.cloudURL, err = s.serveTLS(handler)
	}
	return err
}

func (s *sandbox) startKubelets(ctx context.Context) (err error) {
	config := kubelet.Config{
		Client: s.client, Informers: s.informers, Fleet: s.fleet, PodStart: s.spec.PodStart, Log: s.log,
		TLS: s.authority.MutualTLS(),
	}
	if s.spec.HasRealKubelets() {
		return s.startRealKubelets(ctx, config)
	}
	s.emulated, err = kubelet.Start(ctx, config)
	s.kubelets = s.emulated
	return err
}

func (s *sandbox) awaitAdoption(ctx context.Context) error {
	if adopter, ok := s.cloud.(cloud.NodeAdopter); ok {
		return adopter.AwaitNodes(ctx)
	}
	return nil
}

func (s *sandbox) startWorkload(ctx context.Context) error {
	apps := s.apps()
	if err := apps.Create(ctx); err != nil {
		return err
	}
	if start := models.Models()[s.spec.Storage]; start != nil {
		model, err := start(ctx, storage.Config{
			REST: rest.CopyConfig(s.plane.REST), Fleet: s.fleet, TimeScale: s.spec.TimeScale, Dir: s.spec.Dir.State(), Log: s.log,
		})
		if err != nil {
			return fmt.Errorf("start %s: %w", s.spec.Storage, err)
		}
		s.storage = model
		if api, ok := model.(http.Handler); ok {
			s.plane.ServePods(api)
		}
	}
	if err := apps.Wait(ctx); err != nil {
		return err
	}
	if s.spec.Workloads == ProductionWorkloads {
		config := production.Config{REST: s.plane.REST, Nodes: s.spec.Nodes, Serve: s.serveTLS, CA: s.authority.PEM, Log: s.log}
		if err := production.Start(ctx, config); err != nil {
			return fmt.Errorf("start the production workloads: %w", err)
		}
	}
	if s.spec.HasRealKubelets() {
		return s.startClients(ctx)
	}
	executor, _ := s.storage.(storage.Executor)
	s.emulated.Open(executor)
	return nil
}

func (s *sandbox) apps() workload.Workload {
	return workload.Workload{
		Client: s.client, Nodes: s.spec.Nodes, Apps: s.spec.Apps, Replicas: s.spec.Replicas,
		Namespaces: s.spec.Namespaces, DaemonSet: s.spec.DaemonSet, Containers: s.spec.HasRealKubelets(),
	}
}

func (s *sandbox) startJudge(ctx context.Context) (err error) {
	podStart := s.spec.PodStart
	if s.spec.HasRealKubelets() {
		podStart = realPodStart
	}
	s.judge, err = judge.Start(ctx, judge.Config{
		Client: s.client, Informers: s.informers, Fleet: s.fleet, Wire: &s.wire, Cloud: s.cloud, Storage: s.storage,
		Managers: []string{controlplane.UserAgent, "kube-controller-manager", "kubelet", "karpenter"},
		PodStart: podStart, Faulty: s.faulty.Load, Clients: s.clients,
	})
	// The storage model is added after the judge, which must see a deletion before the model reacts to
	// it.
	if s.storage != nil {
		s.fleet.AddWitness(s.storage)
	}
	return err
}

// serve serves on a free loopback port for the rest of the process's life,
// over TLS if there is a config, and returns the URL.
func (s *sandbox) serve(handler http.Handler, config *tls.Config) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	url := "http://" + listener.Addr().String()
	if config != nil {
		listener, url = tls.NewListener(listener, config), "https://"+listener.Addr().String()
	}
	go func() { s.stop(http.Serve(listener, handler)) }()
	return url, nil
}

func (s *sandbox) serveTLS(handler http.Handler) (string, error) {
	return s.serve(handler, &tls.Config{Certificates: []tls.Certificate{s.authority.Loopback}})
}

func (s *sandbox) close() {
	s.stop(errors.New("the sandbox is going down"))
	s.spec.Dir.Withdraw()
	if g := s.guard.Load(); g != nil {
		g.Stop()
	}
	if closer, ok := s.storage.(io.Closer); ok {
		if err := closer.Close(); err != nil {
			s.log.Error("could not stop the storage model", "err", err)
		}
	}
	if s.rack != nil {
		if err := s.rack.Close(); err != nil {
			s.log.Error("could not remove the machines", "err", err)
		}
	}
	if s.plane != nil {
		s.plane.Stop()
	}
}
