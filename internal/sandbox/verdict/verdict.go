package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Terms are the limits and consents that a roll is checked against, besides the guarantees.
type Terms struct {
	// MaxSurge and MaxUnavailable are enforced per pool, if set.
	MaxSurge       *int `json:"maxSurge,omitempty"`
	MaxUnavailable *int `json:"maxUnavailable,omitempty"`
	// Resized says that pools were meant to change size.
	Resized bool `json:"resized,omitempty"`
	// AllowDown names, as NAMESPACE/KIND/NAME, the workloads whose loss was consented to.
	AllowDown []string `json:"allowDown,omitempty"`
}

// Allows reports whether a workload, as NAMESPACE/KIND/NAME, need not return.
func (t Terms) Allows(workload string) bool {
	return slices.ContainsFunc(t.AllowDown, func(allowed string) bool { return strings.EqualFold(allowed, workload) })
}

// Verdict is the judge's answer.
type Verdict struct {
	// Passed means that something happened, and no check found a violation.
	Passed bool `json:"passed"`
	// Idle means that there was nothing to judge: no machine was created, rebooted or
	// deleted, no node taken out of service, and no pod disrupted.
	Idle   bool    `json:"idle"`
	Checks []Check `json:"checks"`
	Facts  Facts   `json:"facts"`
}

// Facts summarises what happened, whether or not the checks passed.
type Facts struct {
	// Created and Deleted are in the order of the requests.
	Created []Machine `json:"created"`
	Deleted []Machine `json:"deleted"`
	Reboots []Reboot  `json:"reboots"`
	// Outdated is the machines left that differ from their pool's template.
	Outdated []Machine `json:"outdated"`
	// PeakSurge and PeakUnavailable are the highest that the roller caused in
	// any one pool.
	PeakSurge       int `json:"peakSurge"`
	PeakUnavailable int `json:"peakUnavailable"`
	PodsEvicted     int `json:"podsEvicted"`
	// PodsMovedTwice counts evictions of pods that replaced an evicted pod.
	PodsMovedTwice int `json:"podsMovedTwice"`
	// Copies is zero for a storage system that is no model.
	Copies Copies `json:"copies"`
	// CloudRequests counts requests by operation, refused ones too.
	CloudRequests map[string]int `json:"cloudRequests"`
}

// Copies counts the replicas of storage's volumes.
type Copies struct {
	// Made counts each replica that has become complete, the volumes' first ones too.
	Made   int `json:"made"`
	Wanted int `json:"wanted"`
}

// Machine is a machine, and when it was created or deleted.
type Machine struct {
	ID      string    `json:"id"`
	Node    string    `json:"node"`
	Pool    string    `json:"pool"`
	Zone    string    `json:"zone"`
	Address string    `json:"address"`
	At      time.Time `json:"at"`
	// ByFault is set if a fault deleted it.
	ByFault bool `json:"byFault,omitempty"`
}

// Reboot is one reboot of a node.
type Reboot struct {
	Node string    `json:"node"`
	Zone string    `json:"zone"`
	At   time.Time `json:"at"`
	// BackAt is zero while the machine is down.
	BackAt time.Time `json:"backAt,omitzero"`
	// By is pod, command or person. The first two have a Roll.
	By   string `json:"by"`
	Roll string `json:"roll,omitempty"`
	// Drained means cordoned, and without pods that a drain moves or their volumes.
	Drained bool `json:"drained"`
	// AlsoDown names the other nodes that were down when it began.
	AlsoDown []string `json:"alsoDown,omitempty"`
}

// RebootsOf counts the reboots of a node.
func (f Facts) RebootsOf(node string) int {
	n := 0
	for _, r := range f.Reboots {
		if r.Node == node {
			n++
		}
	}
	return n
}

// Check returns the check of that name, or the zero Check.
func (v Verdict) Check(name string) Check {
	for _, c := range v.Checks {
		if c.Name == name {
			return c
		}
	}
	return Check{}
}

// Violations returns those of every check, each after its guarantee's name.
func (v Verdict) Violations() []string {
	var all []string
	for _, c := range v.Checks {
		for _, violation := range c.Violations {
			all = append(all, fmt.Sprintf("%s: %s", c.Guarantee, violation))
		}
	}
	return all
}
