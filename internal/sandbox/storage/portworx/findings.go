package portworx

import (
	"context"
	"fmt"
	"slices"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// A record holds the results of the checks that the ledger does not make.
type record struct {
	quorums, replicas verdict.Check
}

func newRecord() record {
	return record{
		quorums:  verdict.Check{Guarantee: verdict.OneDomain, Name: "portworx-quorums", What: "machine deletions and reboots for the cluster's and the KVDB's quorum"},
		replicas: verdict.Check{Guarantee: verdict.OneDomain, Name: "portworx-replicas", What: "machine deletions and reboots for volumes that already lacked a replica"},
	}
}

// MachineDied implements fleet.Witness. It judges a reboot. The model reads any other death from the fleet.
func (m *model) MachineDied(machine fleet.Machine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledger.MachineDied(machine)
	if n := m.node(func(n *node) bool { return n.machine.Serial == machine.Serial }); n != nil && machine.InReboot() {
		m.checkShutdown(n, "rebooting")
	}
}

// MachineDoomed implements fleet.Witness.
func (m *model) MachineDoomed(machine fleet.Machine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.cloud {
		m.ledger.MachineDoomed(machine)
	}
	n := m.node(func(n *node) bool { return n.machine.Serial == machine.Serial })
	if n == nil {
		return
	}
	if !machine.DeletedByFault {
		m.checkShutdown(n, "deleting")
		// A KVDB member on local drives is lost with its machine, so its replacement has to have joined
		// already.
		if left := m.healthyMembers(n); !m.cloud && m.Running(machine.Serial) && left < kvdbSize {
			m.record.quorums.Violations = append(m.record.quorums.Violations, fmt.Sprintf("deleting %s left the KVDB with %d of %d members", machine.NodeName, left, kvdbSize))
		}
	}
	n.deleting = true
}

// checkShutdown checks the quorums and volumes as a node is stopped, rebooted or deleted. A node that is already
// offline takes nothing more offline.
func (m *model) checkShutdown(n *node, action string) {
	r := &m.record
	r.quorums.Count++
	r.replicas.Count++
	if !m.online(n) {
		return
	}
	violate := func(check *verdict.Check, format string, args ...any) {
		check.Violations = append(check.Violations, action+" "+n.machine.NodeName+" "+fmt.Sprintf(format, args...))
	}
	if left := m.healthyMembers(n); !m.inQuorum(n) {
		violate(&r.quorums, "left Portworx without quorum")
	} else if n.kvdb && left <= kvdbSize/2 {
		violate(&r.quorums, "left the KVDB with %d of %d members", left, kvdbSize)
	}
	for _, v := range m.volumes {
		if left := m.serving(v, n); v.on(n) && left < v.declared-1 {
			violate(&r.replicas, "left volume %s with %d of %d replicas online", v.name, left, v.declared)
		}
	}
}

// Findings implements storage.Model.
func (m *model) Findings(ctx context.Context) (storage.Findings, error) {
	residue, err := m.Journals(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	checks := []verdict.Check{m.record.quorums, m.record.replicas}
	for i := range checks {
		checks[i].Violations = slices.Clone(checks[i].Violations)
	}
	checks = append(checks, slices.DeleteFunc(m.ledger.Checks(), func(c verdict.Check) bool { return m.cloud && c.Name != "no-rebuild" })...)
	if m.moveTimeout == 0 {
		residue = append(residue, "Portworx's repl-move-timeout is still 0")
	}
	for _, n := range m.nodes {
		if machine, _ := m.Fleet.Machine(n.machine.Serial); n.deleting && !machine.DeletedByFault {
			residue = append(residue, fmt.Sprintf("Portworx node %s, last on %s, has no machine", n.id, machine.NodeName))
		}
	}
	if n := m.node(func(n *node) bool { return n.stopped && !n.deleting }); n != nil {
		residue = append(residue, "Portworx is still stopped on "+n.machine.NodeName)
	}
	for _, v := range m.volumes {
		if len(v.replicas) != v.declared || v.adding != nil {
			residue = append(residue, fmt.Sprintf("Portworx volume %s does not have its replication factor of %d", v.name, v.declared))
		}
	}
	return storage.Findings{Checks: checks, Residue: residue, Copies: m.ledger.Copies()}, err
}
