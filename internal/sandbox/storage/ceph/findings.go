package ceph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// Findings implements storage.Model.
func (m *model) Findings(ctx context.Context) (storage.Findings, error) {
	var (
		readBack []verdict.Check
		reading  sync.WaitGroup
	)
	reading.Go(func() { readBack = m.client.checks(ctx) })
	excused := func(node string) bool {
		machine, _ := m.config.Fleet.ByNode(node)
		return machine.DeletedByFault
	}
	residue, err := m.rook.Leftovers(ctx, excused)
	residue = append(residue, m.cephResidue(ctx, excused)...)
	reading.Wait()
	slices.Sort(residue)
	reboots, logErr := m.judge.rebootChecks(m.client.liveReads())
	return storage.Findings{Checks: slices.Concat(m.judge.checks(), readBack, reboots), Residue: residue}, errors.Join(err, logErr)
}

// cephResidue lists the CRUSH entries of deleted machines, and the weights, flags and settings that were not restored.
func (m *model) cephResidue(ctx context.Context, excused func(node string) bool) []string {
	var (
		tree     []cluster.TreeNode
		osdMap   cluster.OSDMap
		settings []cluster.Setting
		err      error
	)
	for range 3 { // a request can be lost during a monitor election
		if tree, err = m.ceph.Tree(ctx); err != nil {
			continue
		}
		if settings, err = m.ceph.Settings(ctx); err != nil {
			continue
		}
		if osdMap, err = m.ceph.OSDMap(ctx); err == nil {
			break
		}
	}
	if err != nil {
		return []string{"Ceph cannot say what was left in it: " + err.Error()}
	}
	var residue []string
	for _, s := range settings {
		// The sandbox configures its monitors by file.
		if s.Section == "mon" {
			residue = append(residue, "the monitors have the setting "+s.Name)
		}
	}
	for _, osd := range osdMap.OSDs {
		if slices.Contains(osd.State, "noout") {
			residue = append(residue, fmt.Sprintf("osd.%d has the flag noout", osd.ID))
		}
	}
	for _, node := range tree {
		if node.Type == "host" && len(node.Children) == 0 {
			residue = append(residue, fmt.Sprintf("CRUSH has the empty host %s", node.Name))
		}
		if node.Type != "osd" {
			continue
		}
		switch d := m.ceph.Latest(node.Name); {
		case d == nil: // still being made
		case d.Wiped():
			if home, _ := m.config.Fleet.Machine(d.Home); !excused(home.NodeName) {
				residue = append(residue, fmt.Sprintf("Ceph still has %s, whose disk went with %s", d, home.NodeName))
			}
		case node.Weight == 0:
			residue = append(residue, fmt.Sprintf("%s has CRUSH weight 0", d))
		case node.Reweight == 0 && node.Status == "up":
			residue = append(residue, fmt.Sprintf("%s is marked out", d))
		}
	}
	return residue
}
