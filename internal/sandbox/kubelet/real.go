package kubelet

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/machine"
	"github.com/replank/replank/internal/sandbox/storage/localpv"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
)

const (
	// LocalClass is the StorageClass whose volumes are on the real machines' disks.
	LocalClass       = "local"
	localProvisioner = "sandbox.replank.dev/local"
)

// Real runs a real kubelet on each machine of a fleet, and provisions volumes on their disks.
type Real struct {
	cloudController
	rack         *machine.Rack
	controlPlane map[string]map[string][]byte

	mu       sync.Mutex
	machines map[int]*machine.Machine // by serial, until they are deleted
}

// StartReal powers the fleet's machines until ctx is done, and needs no API server for that. controlPlane has
// the files of each control-plane node. It calls failed if a machine cannot be started or destroyed.
func StartReal(ctx context.Context, config Config, rack *machine.Rack, controlPlane map[string]map[string][]byte, failed func(error)) *Real {
	r := &Real{rack: rack, controlPlane: controlPlane, machines: map[int]*machine.Machine{}}
	r.client, r.fleet, r.log = config.Client, config.Fleet, config.Log
	r.follow(ctx, func(e fleet.Event) {
		if err := r.power(ctx, e); err != nil {
			failed(fmt.Errorf("the machine of node %s: %w", e.Machine.NodeName, err))
		}
	})
	return r
}

// Connect initializes Nodes and provisions volumes, until ctx is done.
func (r *Real) Connect(ctx context.Context, admin *rest.Config) error {
	cluster, err := mirror.Connect(ctx, admin, func(*runtime.Scheme) {})
	if err != nil {
		return err
	}
	nodes, err := mirror.Watch[*corev1.Node](ctx, cluster, nil)
	if err != nil {
		return err
	}
	volumes, err := localpv.New(ctx, cluster, localProvisioner, r)
	if err != nil {
		return err
	}
	go cluster.Run(ctx, r.log, func(ctx context.Context) error {
		return errors.Join(mirror.Each(nodes.List(), func(node *corev1.Node) error { return r.initialize(ctx, node) }), volumes.Sync(ctx))
	})
	return cluster.Client.Create(ctx, &storagev1.StorageClass{
		ObjectMeta: metav1.ObjectMeta{Name: LocalClass}, Provisioner: localProvisioner,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
	})
}

func (r *Real) power(ctx context.Context, e fleet.Event) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := r.machines[e.Machine.Serial]
	switch e.Kind {
	case fleet.Booted:
		node := registration(e.Machine)
		node.Files, node.Reboot = r.controlPlane[node.Name], func() {
			if err := r.fleet.Reboot(node.Serial, fleet.Requester{Kind: fleet.ByPod}); err != nil {
				r.log.Warn("could not reboot", "node", node.Name, "err", err)
			}
		}
		if m, err = r.rack.AddNode(node); err != nil {
			return err
		}
		r.machines[e.Machine.Serial] = m
		return m.PowerOn()
	case fleet.Died:
		m.PowerOff()
	case fleet.Revived:
		return m.PowerOn()
	case fleet.RebootDue:
		return m.RequireReboot(ctx)
	case fleet.DeleteRequested:
		delete(r.machines, e.Machine.Serial)
		return m.Destroy()
	}
	return nil
}

// registration has the kubelet register with the pool's taints, and those labels that a kubelet may set.
func registration(m fleet.Machine) machine.Node {
	node := machine.Node{Serial: m.Serial, Name: m.NodeName, Address: m.Address}
	reserved := regexp.MustCompile(`(^|\.)(kubernetes|k8s)\.io/`)
	for key, value := range m.Labels {
		if !reserved.MatchString(key) {
			node.Labels = append(node.Labels, key+"="+value)
		}
	}
	for _, taint := range taintsOf(m) {
		node.Taints = append(node.Taints, taint.ToString())
	}
	return node
}

// initialize gives a new Node its provider id and its other labels. Until then it has neither, as on a cloud.
func (r *Real) initialize(ctx context.Context, node *corev1.Node) error {
	m, known := r.fleet.ByNode(node.Name)
	awaitsCloud := func(t corev1.Taint) bool { return t.Key == machine.UninitializedTaint }
	if !known || !slices.ContainsFunc(node.Spec.Taints, awaitsCloud) {
		return nil
	}
	node = node.DeepCopy()
	node.Spec.ProviderID, node.Spec.Taints = m.ProviderID, slices.DeleteFunc(node.Spec.Taints, awaitsCloud)
	maps.Copy(node.Labels, labelsOf(m))
	if r.controlPlane[node.Name] != nil {
		node.Labels["node-role.kubernetes.io/control-plane"] = ""
	}
	for key, value := range m.Annotations {
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, key, value)
	}
	_, err := r.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

// MakeVolume implements localpv.Disks.
func (r *Real) MakeVolume(node, volume string) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	of, _ := r.fleet.ByNode(node)
	m := r.machines[of.Serial]
	if m == nil {
		return "", fmt.Errorf("node %s has no machine", node)
	}
	folder := m.Var("volumes/" + volume)
	// As with local-path, a pod of any user may write to it.
	return "/var/volumes/" + volume, errors.Join(os.MkdirAll(folder, 0o755), os.Chmod(folder, 0o777))
}

// WipeVolume implements localpv.Disks.
func (r *Real) WipeVolume(volume string) (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range r.machines {
		err = errors.Join(err, os.RemoveAll(m.Var("volumes/"+volume)))
	}
	return err
}
