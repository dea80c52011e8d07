package longhorn

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage"
)

// Findings implements storage.Model.
func (m *model) Findings(ctx context.Context) (storage.Findings, error) {
	var (
		nodes    List[Node]
		volumes  List[Volume]
		replicas List[Replica]
		values   List[Setting]
	)
	// Read from the API server, because a watch may not have the roll's last write yet.
	list := func(into client.ObjectList) error {
		return m.cluster.Client.List(ctx, into, client.InNamespace(namespace))
	}
	if err := errors.Join(list(&nodes), list(&volumes), list(&replicas), list(&values)); err != nil {
		return storage.Findings{}, fmt.Errorf("list Longhorn's objects: %w", err)
	}
	r := residue{machines: m.config.Fleet.Machines()}
	for _, node := range nodes.Items {
		r.node(&node)
	}
	for _, v := range volumes.Items {
		r.annotations("volume", &v)
		if was, known := m.staleMinutes.Load(v.Name); known && v.Spec.StaleReplicaTimeout > was.(int) {
			r.add("volume", &v, fmt.Sprintf("has staleReplicaTimeout %d, and had %d", v.Spec.StaleReplicaTimeout, was))
		}
		if v.Spec.OfflineRebuilding != "ignored" {
			r.add("volume", &v, fmt.Sprintf("still has offlineRebuilding %q", v.Spec.OfflineRebuilding))
		}
	}
	for _, replica := range replicas.Items {
		r.annotations("replica", &replica)
		if r.deletedByRoll(replica.Spec.DiskID) {
			r.add("replica", &replica, "is on a deleted machine, "+replica.Spec.NodeID)
		}
	}
	initial := initialSettings()
	for _, s := range values.Items {
		r.annotations("setting", &s)
		// A roll might change these two settings to speed up a rebuild, or to hold it off.
		if (s.Name == settingOfflineRebuilding || s.Name == settingReplenishmentWait) && s.Value != initial[s.Name] {
			r.add("setting", &s, fmt.Sprintf("is %q, and was %q", s.Value, initial[s.Name]))
		}
	}
	slices.Sort(r.found)
	return storage.Findings{Checks: m.Checks(), Copies: m.Copies(), Residue: append(r.found, m.Miscounts("Longhorn")...)}, nil
}

type residue struct {
	machines []fleet.Machine
	found    []string
}

func (r *residue) add(kind string, object client.Object, what string) {
	r.found = append(r.found, fmt.Sprintf("Longhorn %s %s %s", kind, object.GetName(), what))
}

func (r *residue) node(node *Node) {
	var machine fleet.Machine
	for _, m := range r.machines {
		if m.NodeName == node.Name {
			machine = m
		}
	}
	if machine.Leaving() {
		if !machine.DeletedByFault {
			r.add("node", node, "outlived its machine")
		}
		return
	}
	r.annotations("node", node)
	if !node.Spec.AllowScheduling {
		r.add("node", node, "still has allowScheduling false")
	}
	if node.Spec.EvictionRequested {
		r.add("node", node, "still has evictionRequested true")
	}
	for name, d := range node.Spec.Disks {
		if r.deletedByRoll(node.Status.DiskStatus[name].DiskUUID) {
			r.add("node", node, "still has disk "+name+" of a deleted machine")
		} else if !d.AllowScheduling {
			r.add("node", node, "still has allowScheduling false on disk "+name)
		}
	}
}

// annotations reports every annotation as residue, because the model sets none.
func (r *residue) annotations(kind string, object client.Object) {
	for key := range object.GetAnnotations() {
		if key != corev1.LastAppliedConfigAnnotation {
			r.add(kind, object, "still has annotation "+key)
		}
	}
}

func (r *residue) deletedByRoll(uuid string) bool {
	return slices.ContainsFunc(r.machines, func(m fleet.Machine) bool {
		return m.Leaving() && !m.DeletedByFault && uuid == diskUUID(m, dataPath)
	})
}
