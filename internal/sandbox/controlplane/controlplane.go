// Package controlplane runs a real Kubernetes control plane on loopback: etcd
// in this process, and the API server, scheduler and controller manager as its
// children. With real kubelets, etcd may run on the nodes instead. It keeps its
// files in the working directory, which must be private.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/server/v3/embed"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// UserAgent is also the field manager of all that the sandbox itself writes.
const UserAgent = "replank-sandbox"

const (
	authorityFile  = "ca.crt"
	certFile       = "loopback.crt"
	keyFile        = "loopback.key"
	signingKeyFile = "service-accounts.key"
	tokenFile      = "tokens.csv"
	kubeconfigFile = "kubeconfig"
)

// Config says how to run a control plane.
type Config struct {
	// Bin is the folder of the Kubernetes programs.
	Bin       string
	Authority *Authority
	// TimeScale divides the five minutes for which pods tolerate a dead node.
	TimeScale float64
	// PodNetwork routes the API server's proxied requests to ServePods or RoutePods. Emulated kubelets
	// are then unreachable.
	PodNetwork bool
	// RealKubelets has the controllers watch the nodes' heartbeats, and keep the endpoints of Services.
	RealKubelets bool
	// Failed is called if a program ends, which Stop also causes.
	Failed func(error)
}

// ControlPlane is a running control plane.
type ControlPlane struct {
	// REST reaches it as an administrator, with no rate limit.
	REST *rest.Config

	config Config
	token  string
	// One of etcd and stacked is set, once the control plane has started.
	etcd    *embed.Etcd
	stacked *StackedEtcd
	pods    *podNetwork
	// reserved holds the API server's port until that starts.
	reserved *net.TCPListener
	port     int

	mu sync.Mutex
	// The first of processes is the API server.
	processes []*process
}

// New returns a control plane that has its address and credentials, but does not run yet. Stop it when done.
func New(config Config) (_ *ControlPlane, err error) {
	c := &ControlPlane{config: config, token: rand.Text()}
	if config.PodNetwork {
		if c.pods, err = startPodNetwork(); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(c.writeCredentials(), c.reservePort()); err != nil {
		return nil, err
	}
	return c, nil
}

// Start is New and Run, with etcd in this process.
func Start(ctx context.Context, config Config) (*ControlPlane, error) {
	c, err := New(config)
	if err != nil {
		return nil, err
	}
	if err := c.Run(ctx, nil); err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// Run returns once the API server is ready. The controllers follow shortly. If stacked is nil, etcd runs in
// this process.
func (c *ControlPlane) Run(ctx context.Context, stacked *StackedEtcd) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stacked = stacked
	if err := c.start(ctx); err != nil {
		return err
	}
	for _, p := range c.processes {
		go c.mourn(p)
	}
	return nil
}

func (c *ControlPlane) mourn(p *process) {
	<-p.Exited
	if !p.replaced.Load() {
		c.config.Failed(p.failure())
	}
}

// StopAPIServer kills the API server, until RestartAPIServer.
func (c *ControlPlane) StopAPIServer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes[0].retire()
}

// RestartAPIServer kills the API server, and returns once another is ready at the
// same address.
func (c *ControlPlane) RestartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes[0].retire()
	p, err := c.runAPIServer(ctx)
	if err != nil {
		return err
	}
	c.processes[0] = p
	go c.mourn(p)
	return nil
}

func (c *ControlPlane) start(ctx context.Context) (err error) {
	if c.stacked == nil {
		if c.etcd, err = startEtcd(ctx); err != nil {
			return err
		}
	}
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	if err := c.WriteKubeconfig(kubeconfigFile); err != nil {
		return err
	}
	for name, flags := range map[string][]string{
		"kube-controller-manager": controllerManagerFlags(c.config.RealKubelets),
		// The scheduler can retry a pod before its own cache shows that the pod's claim is bound. It then hears of no
		// further change, and by default leaves the pod for five minutes.
		"kube-scheduler": append(clientFlags(), "--pod-max-in-unschedulable-pods-duration=30s"),
	} {
		p, err := startProcess(c.config.Bin, name, flags...)
		if err != nil {
			return err
		}
		c.processes = append(c.processes, p)
	}
	return nil
}

func (c *ControlPlane) writeCredentials() error {
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(authorityFile, c.config.Authority.PEM, 0o600),
		os.WriteFile(certFile, c.config.Authority.certPEM, 0o600),
		os.WriteFile(keyFile, c.config.Authority.keyPEM, 0o600),
		os.WriteFile(signingKeyFile, signingKey, 0o600),
		os.WriteFile(tokenFile, []byte(c.token+",admin,admin,system:masters\n"), 0o600),
	)
}

func (c *ControlPlane) reservePort() (err error) {
	if c.reserved, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}); err != nil {
		return err
	}
	address := c.reserved.Addr().(*net.TCPAddr)
	c.REST = &rest.Config{
		Host:            "https://" + address.String(),
		BearerToken:     c.token,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.config.Authority.PEM},
		UserAgent:       UserAgent,
		QPS:             -1,
	}
	c.port = address.Port
	return nil
}

func (c *ControlPlane) startAPIServer(ctx context.Context) error {
	for attempt := 1; ; attempt++ {
		c.reserved.Close()
		p, err := c.runAPIServer(ctx)
		if err == nil {
			c.processes = append(c.processes, p)
			return nil
		}
		// The port may be taken before the API server binds it. Machines that run already know no other.
		if attempt == 5 || c.stacked != nil || !strings.Contains(err.Error(), "address already in use") {
			return err
		}
		if err := c.reservePort(); err != nil {
			return err
		}
	}
}

func (c *ControlPlane) runAPIServer(ctx context.Context) (*process, error) {
	client, err := discovery.NewDiscoveryClientForConfig(c.REST)
	if err != nil {
		return nil, err
	}
	flags := apiServerFlags(c.port, c.config.TimeScale)
	if c.stacked == nil {
		flags = append(flags, "--etcd-servers=unix://"+etcdSocket)
	} else {
		// The API server ends if it finds no etcd.
		if err := c.stacked.await(ctx); err != nil {
			return nil, fmt.Errorf("wait for the nodes' etcd: %w", err)
		}
		flags = append(flags, c.stacked.apiServerFlags()...)
	}
	if c.pods != nil {
		flags = append(flags, "--egress-selector-config-file="+egressFile)
	}
	p, err := startProcess(c.config.Bin, "kube-apiserver", flags...)
	if err != nil {
		return nil, err
	}
	for {
		unready := client.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
		if unready == nil {
			return p, nil
		}
		select {
		case <-p.Exited:
			return nil, p.failure()
		case <-ctx.Done():
			p.Stop()
			return nil, fmt.Errorf("wait for kube-apiserver: %w; last: %w", context.Cause(ctx), unready)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// WriteKubeconfig writes an administrator's kubeconfig.
func (c *ControlPlane) WriteKubeconfig(path string) error {
	return clientcmd.WriteToFile(c.kubeconfig(c.REST.Host), path)
}

func (c *ControlPlane) kubeconfig(server string) clientcmdapi.Config {
	const name = "sandbox"
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: c.REST.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: c.token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}
}

// Stop ends every program and discards the cluster. Only the logs are useful afterwards.
func (c *ControlPlane) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range slices.Backward(c.processes) {
		p.Stop()
	}
	c.reserved.Close()
	if c.pods != nil {
		c.pods.server.Close()
	}
	if c.etcd != nil {
		c.etcd.Close()
	}
	_ = os.RemoveAll(etcdData) // the next start clears the folder anyway
}
