package sim

import (
	"slices"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
)

// foreignDriver is a CSI driver that replank does not know.
const foreignDriver = "csi.example"

// drawForeign adds an unknown CSI driver. Either its data is remote and every roll declares
// that, or it has a volume on each machine's disks that no report shows.
func (w *world) drawForeign() {
	s := &system{name: "csi/" + foreignDriver, foreign: true}
	if w.chance(0.5) {
		for _, m := range w.machines {
			s.volumes = append(s.volumes, &volume{
				name: "hidden-" + m.name, want: 1, quorum: 1, fate: storage.Stranded, replicas: []*replica{{host: m, whole: true, current: true}},
			})
		}
	}
	w.remote = len(s.volumes) == 0
	w.systems = append(w.systems, s)
	w.seen[drawn(unknownDriver)]++
}

func (w *world) foreignReport() storage.Report {
	refused := storage.Member{Ready: true, Evacuating: true, ObserveOnly: true, Refusal: &finding.Finding{
		Severity: finding.Blocker, Reason: "UnknownStorage", Message: refusalMessage, Remedy: "Declare it remote.",
	}}
	report := storage.Report{Members: map[string]storage.Member{storage.NoNode: refused}, RemoteNames: []string{foreignDriver}}
	for _, m := range w.machines {
		if m.node != nil {
			refused.Domain = m.name
			report.Members[m.name] = refused
		}
	}
	return report
}

func (w *world) undeclaredDriver() bool {
	return !w.remote && slices.ContainsFunc(w.systems, func(s *system) bool { return s.foreign })
}

// declareRemote resolves a halt on an unknown driver, if the driver has no data on the
// machines that the roll would delete. An abort deletes only machines that the roll added.
func (w *world) declareRemote(r *roll, f *v1alpha1.Failure) bool {
	inPools := func(v *volume) bool {
		return !v.lost && (r.inPlace() || slices.Contains(r.object.Spec.AllPools(), v.replicas[0].host.pool.name))
	}
	if f.Reason != "UnknownStorage" || len(r.object.Spec.Policy.RemoteStorage) > 0 ||
		(r.abortedAt.IsZero() && slices.ContainsFunc(w.systems, func(s *system) bool { return s.foreign && slices.ContainsFunc(s.volumes, inPools) })) {
		return false
	}
	w.editRoll(r, "declares the driver remote in", func(o *v1alpha1.NodeRoll) { o.Spec.Policy.RemoteStorage = []string{foreignDriver} })
	w.resume(r)
	return true
}
