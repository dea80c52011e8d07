package rook

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
)

const deviceSet = "set1"

// provision gives each new node an OSD, unless the OSDs are a device set, whose
// count is fixed. It starts a crash collector and an exporter wherever a daemon
// runs, and never removes one: a roll cannot count on Rook seeing a Node go.
func (o *Operator) provision(ctx context.Context) error {
	for _, node := range o.usableNodes() {
		if _, taken := o.prepared.Load(o.machine(node).Serial); !taken && !o.Portable {
			go func() {
				if err := o.prepare(ctx, node); err != nil && ctx.Err() == nil {
					o.Log.Warn("rook could not prepare an OSD", "node", node.Name, "error", err)
				}
			}()
		}
	}
	for _, pod := range o.pods.List() {
		node := o.nodes.Get("", pod.Spec.NodeName)
		if node == nil || node.Spec.Unschedulable || pod.Labels[typeLabel] == "" {
			continue
		}
		for _, d := range nodeDaemons(node.Name) {
			if o.deployments.Get(Namespace, d.Name) != nil {
				continue
			}
			if _, err := o.deployments.Create(ctx, d); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare makes the OSDs of a machine, once.
func (o *Operator) prepare(ctx context.Context, node *corev1.Node) error {
	m := o.machine(node)
	if _, taken := o.prepared.LoadOrStore(m.Serial, true); taken {
		return nil
	}
	disks := []int{0}
	if o.Dense {
		disks = append(disks, 1)
	}
	return mirror.Each(disks, func(disk int) error { return o.createOSD(ctx, m, disk) })
}

func (o *Operator) createOSD(ctx context.Context, m fleet.Machine, disk int) error {
	host, home := m.NodeName, m.Serial
	if o.Portable {
		host, home = fmt.Sprintf("%s-data-%d-%d", deviceSet, m.Serial, disk), 0
	}
	osd, err := o.Ceph.NewOSD(ctx, home, fmt.Sprintf("root=default zone=%s host=%s", crushName(m.Zone), crushName(host)))
	if err != nil {
		return err
	}
	d := daemon(cluster.OSD, osd.ID)
	maps.Copy(d.Labels, map[string]string{
		"ceph-osd-id": osd.ID, "portable": fmt.Sprint(o.Portable), "failure-domain": host,
		locationLabel + "root": "default", locationLabel + "zone": crushName(m.Zone), locationLabel + "host": crushName(host),
	})
	if o.Portable {
		d.Labels["ceph.rook.io/pvc"] = host
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: apart(osdApp)}},
		}}
		if err := o.mountClaim(ctx, d, host, m.Zone); err != nil {
			return err
		}
	} else {
		pin(d, m.NodeName)
	}
	// The Deployment of a purged OSD with the same number keeps this one down.
	return wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
		_, err := o.deployments.Create(ctx, d)
		if err != nil {
			o.Log.Warn("rook will retry", "error", err)
		}
		return err == nil, nil
	})
}
