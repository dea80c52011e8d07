package daemon

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/machine"
	"github.com/replank/replank/internal/sandbox/workload/databases"
)

// This file is what differs with --kubelets real.

// realPodStart is how long the judge gives real containers to start.
const realPodStart = time.Minute

func (s *sandbox) startRealKubelets(ctx context.Context, config kubelet.Config) (err error) {
	apiServer, err := insideAddress(s.plane.REST.Host)
	if err != nil {
		return err
	}
	rack := machine.Config{
		Dir: string(s.spec.Dir), Logs: s.spec.Dir.State(), Root: s.spec.NodeRoot, Bin: s.spec.Bin,
		Authority: s.authority.PEM, Archives: s.spec.Images, Etcd: s.spec.ControlPlane > 0,
	}
	if s.spec.Workloads == DatabaseWorkloads {
		rack.Images = []machine.Image{{Names: []string{databases.Image}, Root: s.spec.DatabaseRoot}}
	}
	if rack.Kubeconfig, err = s.plane.KubeconfigAt(apiServer); err != nil {
		return err
	}
	if s.rack, err = machine.Start(ctx, rack); err != nil {
		return err
	}
	s.plane.RoutePods(s.rack)
	kubelets, err := s.bootMachines(ctx, config)
	if err != nil {
		return err
	}
	s.kubelets = kubelets
	// A kubelet that reached an API server before that was ready would be refused its mirror pods for a minute.
	return errors.Join(s.rack.Forward(apiServer.Port()), s.plane.Advertise(ctx, apiServer), s.offerCloudToPods(), kubelets.Connect(ctx, s.plane.REST))
}

// offerCloudToPods writes the variables with which a pod reaches the cloud, as kubectl's --from-env-file
// takes them.
func (s *sandbox) offerCloudToPods() error {
	if s.cloudURL == "" {
		return nil
	}
	address, err := insideAddress(s.cloudURL)
	if err != nil {
		return err
	}
	// The cluster's authority has signed the cloud's certificate too.
	env := append(s.cloud.Env("https://"+address.String()), "SSL_CERT_FILE=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt")
	return errors.Join(s.rack.Forward(address.Port()), os.WriteFile(s.spec.Dir.State(podEnvFile), []byte(strings.Join(env, "\n")+"\n"), 0o600))
}

// insideAddress returns where the machines find a server that listens on loopback, once its port is forwarded.
func insideAddress(server string) (netip.AddrPort, error) {
	parsed, err := url.Parse(server)
	if err != nil {
		return netip.AddrPort{}, err
	}
	loopback, err := netip.ParseAddrPort(parsed.Host)
	return netip.AddrPortFrom(machine.Router(), loopback.Port()), err
}

// startClients starts the databases, if there are to be any, and the clients that the judge asks.
func (s *sandbox) startClients(ctx context.Context) error {
	if err := s.awaitEtcdPods(ctx); err != nil {
		return fmt.Errorf("wait for etcd's pods: %w", err)
	}
	if s.spec.Workloads == DatabaseWorkloads {
		c, err := client.New(s.plane.REST, client.Options{})
		if err != nil {
			return err
		}
		writers, err := databases.Start(ctx, c, s.rack.Dial, s.fleet)
		if err != nil {
			return fmt.Errorf("start the databases: %w", err)
		}
		s.clients = append(s.clients, writers)
		if err := os.WriteFile(s.spec.Dir.State(policyFile), []byte(databases.Policy()), 0o600); err != nil {
			return err
		}
	}
	// An app of one replica is down whenever its pod moves.
	if s.spec.Apps == 0 || s.spec.Replicas == 1 {
		return nil
	}
	requests, err := s.apps().StartRequests(ctx, s.rack.Dial, s.fleet)
	s.clients = append(s.clients, requests)
	return err
}
