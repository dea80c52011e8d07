package etcd

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

const reasonAPIOutage v1alpha1.Reason = "APIOutage"

func (c *cluster) report(q *quorum) storage.Report {
	report := storage.Report{ControlPlane: true, Members: map[string]storage.Member{}, NoticeTime: q.noticeTime}
	for name := range c.nodes {
		m := storage.Member{Domain: name, Ready: true, Evacuating: true, ObserveOnly: true}
		// With one node there is no quorum to keep.
		if len(c.nodes) > 1 {
			m.QuorumUnknown = q.unknown
		}
		report.Members[name] = m
	}
	if len(q.members) > 0 {
		addVolume(&report, "the cluster's datastore", q, len(q.members)/2+1)
	}
	// Where the roles are split, the API servers need a turn of their own, and one of them is enough.
	if servers := c.nodesWith(servesAPI); len(servers) > 0 && !slices.Equal(servers, q.nodes()) {
		api := &quorum{}
		for _, name := range servers {
			m := member{node: name}
			if !kubeapi.NodeReady(c.nodes[name]) {
				m.fault = notReady(name)
			}
			api.members = append(api.members, m)
		}
		addVolume(&report, "the Kubernetes API", api, 1)
	}
	return report
}

// nodes returns the sorted names of the members' nodes.
func (q *quorum) nodes() []string {
	names := map[string]bool{}
	for _, m := range q.members {
		names[m.node] = true
	}
	delete(names, "")
	return slices.Sorted(maps.Keys(names))
}

// addVolume adds a service of the control plane, which needs so many of its members.
func addVolume(report *storage.Report, name string, q *quorum, needs int) {
	v := storage.Volume{Name: name, Want: len(q.members), Quorum: needs}
	if faults := q.faults(); len(faults) > 0 {
		v.Stuck = fmt.Sprintf("Every member must be healthy, but %s. If this lasts, repair the member. If it is gone for good, remove it from etcd and delete its Node.", strings.Join(faults, ", and "))
	}
	// Whoever runs a single member has accepted that it is away whenever its node is.
	if v.Want == 1 {
		v.Quorum = 0
	}
	for _, m := range q.members {
		v.Copies = append(v.Copies, storage.Copy{Node: m.node, Healthy: m.fault == "", Fate: storage.Kept})
		node, known := report.Members[m.node]
		if !known {
			continue
		}
		node.Ready = node.Ready && m.fault == ""
		if v.Want == 1 {
			node.StopFindings = []finding.Finding{finding.Warn(reasonAPIOutage,
				fmt.Sprintf("the Kubernetes API is away while node %s is down, since no other node can take its place in the control plane", m.node),
				"Pods on other nodes keep running. replank waits for the API, and then goes on.")}
		}
		report.Members[m.node] = node
	}
	report.Volumes = append(report.Volumes, v)
}
