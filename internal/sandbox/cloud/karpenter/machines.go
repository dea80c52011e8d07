package karpenter

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"github.com/replank/replank/internal/sandbox/cloud"
	"github.com/replank/replank/internal/sandbox/fleet"
)

const (
	// Karpenter removes terminationFinalizer from a Node once the cloud has terminated its machine. The kwok provider
	// has none to terminate, so machineFinalizer keeps the Node until the fleet has done that.
	terminationFinalizer = "karpenter.sh/termination"
	machineFinalizer     = "sandbox.replank.dev/machine"
)

// followNodes keeps the fleet in step with the Nodes. Each resync repeats what has failed.
func (k *karpenter) followNodes(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(k.typed, time.Second)
	follow := func(o any) {
		if node, is := o.(*corev1.Node); is && node.Labels[versionLabel] != "" {
			if err := k.follow(ctx, node.DeepCopy()); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				k.Log.Warn("could not follow node "+node.Name, "err", err)
			}
		}
	}
	_, err := factory.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: follow, UpdateFunc: func(_, o any) { follow(o) }})
	factory.Start(ctx.Done())
	return err
}

func (k *karpenter) follow(ctx context.Context, node *corev1.Node) (err error) {
	m, known := k.Fleet.ByNode(node.Name)
	switch kept := slices.Contains(node.Finalizers, machineFinalizer); {
	case node.DeletionTimestamp == nil && !kept:
		node.Finalizers = append(node.Finalizers, machineFinalizer)
	case node.DeletionTimestamp == nil && !known:
		_, err = k.Fleet.Create(fleet.Request{
			Pool: cloud.Pool, Zone: node.Labels[corev1.LabelTopologyZone], Template: template(node.Labels[versionLabel]),
			Seeded: len(k.Fleet.Machines()) < k.Nodes,
			Identify: func(fleet.Machine) fleet.Identity {
				return fleet.Identity{ID: string(node.UID), NodeName: node.Name, ProviderID: node.Spec.ProviderID}
			},
		})
		return err
	case node.DeletionTimestamp != nil && kept && !slices.Contains(node.Finalizers, terminationFinalizer):
		if known && !m.Leaving() {
			if err := k.Fleet.Delete(m.Serial); err != nil {
				return err
			}
		}
		node.Finalizers = slices.DeleteFunc(node.Finalizers, func(f string) bool { return f == machineFinalizer })
	default:
		return nil
	}
	_, err = k.typed.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}
