package sim

import (
	"slices"

	"github.com/replank/replank/internal/storage"
)

// drawControlPlane gives the cluster stacked etcd, and usually a system that reports on it.
func (w *world) drawControlPlane(p *pool) {
	if !slices.ContainsFunc(w.machines, func(m *machine) bool { return m.etcd }) {
		w.drawEtcd(p)
	}
	if w.chance(0.1) {
		return
	}
	daemon := w.apps[slices.IndexFunc(w.apps, func(a *app) bool { return a.kind == staticPod })]
	members := &volume{name: "etcd", fate: storage.Kept}
	for _, m := range w.machines {
		if m.etcd {
			members.replicas = append(members.replicas, &replica{host: m, zone: m.zone, whole: true, current: true})
		}
	}
	members.want, members.quorum = len(members.replicas), len(members.replicas)/2+1
	w.systems = append(w.systems, &system{name: "etcd", daemon: daemon, controlPlane: true, quorumUnknown: w.chance(0.1), volumes: []*volume{members}})
	w.seen[drawn(controlPlane)]++
}

// quorumReadable reports whether replank can tell that etcd has all its members.
func (w *world) quorumReadable() bool {
	return slices.ContainsFunc(w.systems, func(s *system) bool { return s.controlPlane && !s.quorumUnknown })
}

// deletedMembers returns the members of etcd whose machines somebody has deleted.
func (s *system) deletedMembers() []*replica {
	if !s.controlPlane {
		return nil
	}
	return filter(s.volumes[0].replicas, func(r *replica) bool { return !r.host.live() })
}

// removeDeletedMembers is a person's `etcdctl member remove`.
func (w *world) removeDeletedMembers(s *system) {
	if len(s.deletedMembers()) == 0 {
		return
	}
	w.logf("person   removes the deleted members of etcd")
	v := s.volumes[0]
	s.members = filter(s.members, func(member *member) bool {
		return !slices.ContainsFunc(s.deletedMembers(), func(r *replica) bool { return r.host.name == member.name })
	})
	v.replicas = filter(v.replicas, func(r *replica) bool { return r.host.live() })
	v.want, v.quorum = len(v.replicas), len(v.replicas)/2+1
	w.noteFault(nodeOutOfService, w.now)
	w.reconcileSoon()
}
