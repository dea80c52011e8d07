package daemon

import (
	"context"
	"net/netip"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/sandbox/controlplane"
	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/machine"
)

// This file is what differs with --control-plane. The API server then needs the first machines, so it starts
// after them.

// bootMachines returns once there is an API server.
func (s *sandbox) bootMachines(ctx context.Context, config kubelet.Config) (*kubelet.Real, error) {
	if s.spec.ControlPlane == 0 {
		return kubelet.StartReal(ctx, config, s.rack, nil, s.stop), nil
	}
	etcd, files, err := s.stackEtcd()
	if err != nil {
		return nil, err
	}
	kubelets := kubelet.StartReal(ctx, config, s.rack, files, s.stop)
	return kubelets, s.startOnStackedEtcd(ctx, etcd)
}

// stackEtcd returns the etcd of the first machines, and the files that each of them needs for it, by node.
func (s *sandbox) stackEtcd() (*controlplane.StackedEtcd, map[string]map[string][]byte, error) {
	var members []controlplane.EtcdMember
	for _, m := range s.fleet.Machines()[:s.spec.ControlPlane] {
		endpoint, err := s.rack.Expose(netip.AddrPortFrom(m.Address, controlplane.EtcdPort))
		if err != nil {
			return nil, nil, err
		}
		members = append(members, controlplane.EtcdMember{Node: m.NodeName, Address: m.Address, Endpoint: endpoint})
	}
	etcd, err := controlplane.NewStackedEtcd(members)
	if err != nil {
		return nil, nil, err
	}
	files, err := etcd.Files(machine.EtcdImage)
	return etcd, files, err
}

func (s *sandbox) startOnStackedEtcd(ctx context.Context, etcd *controlplane.StackedEtcd) error {
	if err := s.plane.Run(ctx, etcd); err != nil {
		return err
	}
	if s.spec.ControlPlane > 1 {
		s.clients = append(s.clients, etcd.RecordQuorum(ctx))
		return nil
	}
	// The API server is a process of the real machine, but it goes down with the only node that could run it.
	only := s.fleet.Machines()[0].Serial
	s.fleet.Subscribe(func(e fleet.Event) {
		switch {
		case e.Machine.Serial != only:
		case e.Kind == fleet.Died:
			s.plane.StopAPIServer()
		case e.Kind == fleet.Revived:
			if err := s.plane.RestartAPIServer(ctx); err != nil {
				s.stop(err)
			}
		}
	})
	return nil
}

// awaitEtcdPods returns once Kubernetes shows every member as Ready.
func (s *sandbox) awaitEtcdPods(ctx context.Context) error {
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		pods, err := s.client.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{LabelSelector: "component=etcd"})
		if err != nil {
			return false, err
		}
		ready := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
			return !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			})
		})
		return len(ready) == s.spec.ControlPlane, nil
	})
}
