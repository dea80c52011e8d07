package ceph

import (
	"fmt"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
)

const (
	reasonCephUnhealthy         v1alpha1.Reason = "CephUnhealthy"
	reasonCephWarning           v1alpha1.Reason = "CephWarning"
	reasonMonitorFailoverOff    v1alpha1.Reason = "MonitorFailoverOff"
	reasonNoOSDBudgets          v1alpha1.Reason = "NoOSDBudgets"
	reasonOSDOutsideCluster     v1alpha1.Reason = "OSDOutsideCluster"
	reasonPoolWithoutRedundancy v1alpha1.Reason = "PoolWithoutRedundancy"
	reasonSuccessorsGetNoOSD    v1alpha1.Reason = "SuccessorsGetNoOSD"
)

// alarms returns Ceph's blocking health checks, plus a PG_AVAILABILITY that is derived from the placement
// groups' states. Ceph raises its own only after a minute, and Volumes alone would not block the nodes
// that hold no replica of the unavailable group.
func (c *cluster) alarms() []storage.Alarm {
	alarms, _ := classifyChecks(c.maps.Health, &c.maps.OSDMap)
	var unavailable []storage.Alarm
	for _, p := range c.pools {
		for _, g := range p.pgs {
			// Name the first unavailable group, but prefer one whose state is not transient.
			if !g.serving() && !c.inactiveByOurStop(p, g) && (unavailable == nil || (unavailable[0].Transient && !g.becomingActive())) {
				message := fmt.Sprintf("placement group %s of pool %s is %s", g.ID, p.Name, g.State)
				unavailable = []storage.Alarm{{Code: availability, Message: message, Transient: g.becomingActive()}}
			}
		}
	}
	return append(alarms, unavailable...)
}

func (c *cluster) findings() []finding.Finding {
	var findings []finding.Finding
	warn := func(reason v1alpha1.Reason, remedy, format string, args ...any) {
		findings = append(findings, finding.Warn(reason, fmt.Sprintf(format, args...), remedy))
	}
	for _, p := range c.pools {
		if p.Size == 1 {
			warn(reasonPoolWithoutRedundancy, "Raise the pool's size.",
				"Ceph pool %s keeps one copy. It is moved off a live node, but cannot be rebuilt after a disk fails", p.Name)
		}
	}
	_, others := classifyChecks(c.maps.Health, &c.maps.OSDMap)
	var advice []string
	for _, check := range others {
		if shownByVolumes(check.Code) {
			warn(reasonCephUnhealthy, "See `ceph health detail`.", "Ceph reports %s (%s). Nothing goes offline while a copy or a monitor is missing", check.Code, check.Message)
		} else if check.Code != "POOL_NO_REDUNDANCY" {
			advice = append(advice, check.Code)
		}
	}
	if len(advice) > 0 {
		warn(reasonCephWarning, "", "Ceph has warnings that do not hold up a roll: %s", strings.Join(advice, ", "))
	}
	if outside := c.osdsWhere(func(o *osd) bool { return o.node == "" && o.deployment == nil && o.Up == 1 && o.pgs > 0 }); len(outside) > 0 {
		warn(reasonOSDOutsideCluster, "If it runs on a node of this cluster, give its CRUSH host that node's name.",
			"%s has no Deployment, and neither its CRUSH host nor its address is a node's, so it is taken to run elsewhere", osdName(outside[0].ID))
	}
	if !c.object.Spec.DisruptionManagement.ManagePodBudgets {
		findings = append(findings, noBudgets())
	}
	return findings
}

func noBudgets() finding.Finding {
	return finding.Warn(reasonNoOSDBudgets,
		"Rook keeps no PodDisruptionBudgets for Ceph, so nothing stops others from draining a second failure domain during the roll",
		"Set spec.disruptionManagement.managePodBudgets in the CephCluster.")
}
