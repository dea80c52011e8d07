package zfs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// A record holds what was observed when machines were deleted or rebooted.
type record struct {
	deleting map[int]bool
	// endedBoots holds how many of each machine's boots have ended. The fleet shows that a moment later.
	endedBoots map[int]int
	// deletedByFault holds the pools whose machine a fault has deleted.
	deletedByFault                  map[string]bool
	deletions, reboots              int
	lost, imported, offlineTogether []string
}

// MachineDied implements fleet.Witness.
func (m *model) MachineDied(machine fleet.Machine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.switchOff(machine.Serial)
	if m.record.endedBoots[machine.Serial] = machine.Boots + 1; machine.InReboot() {
		m.record.reboots++
	}
}

// MachineDoomed implements fleet.Witness.
func (m *model) MachineDoomed(machine fleet.Machine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	defer m.switchOff(machine.Serial)
	r := &m.record
	r.deleting[machine.Serial] = true
	for _, p := range m.pools {
		if !slices.ContainsFunc(machine.Disks, func(d fleet.Disk) bool { return slices.Contains(p.disks, d.ID) }) {
			continue
		}
		if machine.DeletedByFault {
			r.deletedByFault[p.name] = true
			continue
		}
		r.deletions++
		if slices.ContainsFunc(machine.Disks, func(d fleet.Disk) bool { return !d.Kept }) {
			r.lost = append(r.lost, fmt.Sprintf("the disks of pool %s were deleted with node %s", p.name, machine.NodeName))
		}
		if m.imported(machine.Serial) {
			r.imported = append(r.imported, fmt.Sprintf("node %s was deleted with pool %s imported", machine.NodeName, p.name))
		}
		for _, other := range m.pools {
			disk, _ := m.Fleet.Disk(other.disks[0])
			holder, _ := m.Fleet.Machine(disk.Serial)
			if machine.State == fleet.Running && other.zone != p.zone && holder.State != fleet.Dead && !r.deletedByFault[other.name] && !m.imported(disk.Serial) {
				r.offlineTogether = append(r.offlineTogether, fmt.Sprintf("pool %s in %s went offline while pool %s in %s was", p.name, p.zone, other.name, other.zone))
			}
		}
	}
}

// imported asks a machine's ZFS. The caller holds mu.
func (m *model) imported(serial int) bool {
	on := m.machines[serial]
	return on != nil && on.Run(m.ctx, "zpool", "list", poolName) == nil
}

// Findings implements storage.Model.
func (m *model) Findings(ctx context.Context) (storage.Findings, error) {
	var declared v1alpha1.ZFSPoolList
	var pods corev1.PodList
	var nodes corev1.NodeList
	for _, list := range []client.ObjectList{&declared, &pods, &nodes} {
		if err := m.cluster.Client.List(ctx, list); err != nil {
			return storage.Findings{}, err
		}
	}
	var findings storage.Findings
	for _, p := range declared.Items {
		if _, left := p.Annotations[v1alpha1.ZFSHandoverAnnotation]; left {
			findings.Residue = append(findings.Residue, "ZFSPool "+p.Name+" still has the annotation "+v1alpha1.ZFSHandoverAnnotation)
		}
	}
	files := verdict.Check{Guarantee: verdict.NoLostCopy, Name: "volume-files", What: "volumes for their files, by checksum, on the node that their pods go to"}
	for _, p := range m.pools {
		holder, on := m.holder(p)
		m.mu.Lock()
		harmed := m.record.deletedByFault[p.name] && on == nil
		m.mu.Unlock()
		if !harmed && holder.State != fleet.Dead && (on != nil || !m.neverAttach.Load()) {
			files.Count += len(p.files)
			files.Violations = append(files.Violations, slices.Concat(p.unreadable(on), m.unreachable(p, holder.NodeName, nodes.Items, pods.Items))...)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	r := m.record
	findings.Checks = []verdict.Check{
		{Guarantee: verdict.NoLostCopy, Name: "disks-kept", What: "deletions of a pool's machine for disks that went with it", Count: r.deletions, Violations: r.lost},
		{Guarantee: verdict.NoLostCopy, Name: "pools-exported", What: "deletions of a pool's machine for a pool still imported", Count: r.deletions, Violations: r.imported},
		{Guarantee: verdict.OneDomain, Name: "pools-offline", What: "deletions of a pool's machine for a pool offline in another zone", Count: r.deletions, Violations: r.offlineTogether},
	}
	// Report the file check only if something put the files at risk, so that an idle sandbox does not
	// pass.
	if r.deletions+r.reboots > 0 || len(files.Violations) > 0 {
		findings.Checks = append(findings.Checks, files)
	}
	return findings, nil
}

func (p *pool) unreadable(on *machine) (violations []string) {
	if on == nil {
		return []string{"no running machine has the disks of pool " + p.name}
	}
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		if data, err := os.ReadFile(on.Path(name)); err != nil || sha256.Sum256(data) != p.files[name] {
			violations = append(violations, fmt.Sprintf("%s in pool %s is missing or has changed", name, p.name))
		}
	}
	return violations
}

// unreachable says why no pod could use the volumes on the node that has them.
func (m *model) unreachable(p *pool, node string, nodes []corev1.Node, pods []corev1.Pod) (violations []string) {
	for _, n := range nodes {
		if (n.Labels[nodeIDLabel] == p.name) != (n.Name == node) {
			violations = append(violations, fmt.Sprintf("node %s has %s=%s, and pool %s is on %q", n.Name, nodeIDLabel, n.Labels[nodeIDLabel], p.name, node))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, pod := range pods {
		if id, started := m.served[pod.UID]; started && pod.Spec.NodeName == node && pod.DeletionTimestamp == nil && id != p.name {
			violations = append(violations, fmt.Sprintf("the plugin on node %s still serves the id %s, and not %s", node, id, p.name))
		}
	}
	return violations
}
