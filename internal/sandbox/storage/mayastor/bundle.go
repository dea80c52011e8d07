package mayastor

import (
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage/ledger"
	"github.com/replank/replank/internal/sandbox/storage/localpv"
	"github.com/replank/replank/internal/sandbox/storage/rig"
	"github.com/replank/replank/internal/sandbox/verdict"
)

// The programs that the chart installs beside Mayastor, by their pods' app label.
// Each has three members, on local volumes.
const (
	etcd  = "etcd"
	loki  = "loki"
	minio = "minio"

	bundledMembers = 3
	bundledQuorum  = 2
)

func bundled(pod *corev1.Pod) bool {
	return slices.Contains([]string{etcd, loki, minio}, pod.Labels["app"])
}

// A bundle models etcd, Loki and MinIO. Their pods turn Ready in any state, so only their APIs show
// their health.
type bundle struct {
	*rig.Rig
	ledger *ledger.Ledger
	// hostpath is OpenEBS's provisioner of local volumes, which the chart also installs.
	hostpath *localpv.Provisioner

	mu sync.Mutex
	// disks has an entry for each volume that a pod has started on, oldest first.
	disks             []*disk
	unflushed, quorum verdict.Check
}

// A disk is what one member has on its volume.
type disk struct {
	app, pod, volume  string
	machine           fleet.Machine
	up, synced, wiped bool
	rebuildingSince   time.Time
	// listed means that etcd has it as a member, whether or not it still exists.
	listed bool
	// A Loki member that is prepared flushes when it stops.
	prepared, flushed bool
}

func newBundle(r *rig.Rig, l *ledger.Ledger) *bundle {
	for _, app := range []string{etcd, loki, minio} {
		l.Declare(app, min(bundledMembers, len(r.Nodes.List())))
	}
	return &bundle{
		Rig: r, ledger: l,
		unflushed: verdict.Check{Guarantee: verdict.NoLostCopy, Name: "unflushed-logs", What: "deletions of Loki's volumes for logs that were not flushed"},
		quorum:    verdict.Check{Guarantee: verdict.OneDomain, Name: "bundled-quorums", What: "stops of etcd, Loki and MinIO members for a lost quorum"},
	}
}

func (b *bundle) count(matches func(*disk) bool) (n int) {
	for _, d := range b.disks {
		if matches(d) {
			n++
		}
	}
	return n
}

func (b *bundle) inService(app string) int {
	return b.count(func(d *disk) bool { return d.app == app && d.up && d.synced })
}

func (b *bundle) ready() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return min(b.inService(etcd), b.inService(loki), b.inService(minio)) >= min(bundledMembers, len(b.Nodes.List()))
}

func (b *bundle) observe() {
	b.mu.Lock()
	defer b.mu.Unlock()
	serving := map[*disk]bool{}
	for _, pod := range b.Pods.List() {
		if bundled(pod) && b.Serves(pod) {
			serving[b.diskOf(pod)] = true
		}
	}
	var stopped []*disk
	for _, d := range b.disks {
		was := d.up
		machine, _ := b.Fleet.Machine(d.machine.Serial)
		switch d.up = serving[d] && !d.wiped && b.Running(d.machine.Serial); {
		case d.up:
			d.flushed = false
			b.catchUp(d)
		case was && b.Running(d.machine.Serial):
			d.flushed, d.prepared = d.prepared, false
			stopped = append(stopped, d)
		case was && machine.InReboot():
			d.prepared = false
			stopped = append(stopped, d)
		}
	}
	// Check stops after starts. A StatefulSet's update stops a pod as soon as the previous one is Ready,
	// so one pass often sees both events, and the start happened first.
	for _, d := range stopped {
		b.checkStop(d)
	}
}

// diskOf returns nil while the watch of claims lags behind that of pods.
func (b *bundle) diskOf(pod *corev1.Pod) *disk {
	at := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
	if at < 0 {
		return nil
	}
	claim := b.hostpath.Claims.Get(namespace, pod.Spec.Volumes[at].PersistentVolumeClaim.ClaimName)
	if claim == nil || claim.Spec.VolumeName == "" {
		return nil
	}
	if at := slices.IndexFunc(b.disks, func(d *disk) bool { return d.volume == claim.Spec.VolumeName }); at >= 0 {
		return b.disks[at]
	}
	machine, _ := b.Fleet.ByNode(pod.Spec.NodeName)
	d := &disk{app: pod.Labels["app"], pod: pod.Name, volume: claim.Spec.VolumeName, machine: machine}
	b.disks = append(b.disks, d)
	return d
}

// catchUp fills an empty disk. A pod's first disk needs no other member, but a replacement needs a
// quorum.
func (b *bundle) catchUp(d *disk) {
	earlier := func(other *disk) bool { return other != d && other.pod == d.pod }
	switch {
	case d.synced:
	case slices.ContainsFunc(b.disks, earlier) && b.inService(d.app) < bundledQuorum:
	case slices.ContainsFunc(b.disks, func(other *disk) bool { return earlier(other) && other.listed }):
		// etcd refuses to add a member whose address it already has.
	default:
		if d.listed = d.app == etcd; d.app == loki || b.Rebuilt(&d.rebuildingSince) {
			d.synced = true
			b.ledger.Add(d.app, d.volume, d.machine)
		}
	}
}

func (b *bundle) checkStop(d *disk) {
	b.quorum.Count++
	if left := b.inService(d.app); d.synced && left < bundledQuorum {
		b.quorum.Violations = append(b.quorum.Violations, fmt.Sprintf("stopping %s left %s with %d of %d members", d.pod, d.app, left, bundledMembers))
	}
}

// MakeVolume implements localpv.Disks. The volume gets its disk when a pod starts on it.
func (*bundle) MakeVolume(_, volume string) (string, error) {
	return "/var/local/mayastor/" + volume, nil
}

// WipeVolume implements localpv.Disks.
func (b *bundle) WipeVolume(volume string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range b.disks {
		if d.volume != volume || d.wiped {
			continue
		}
		d.wiped = true
		b.ledger.Drop(d.app, d.volume)
		if d.app != loki {
			continue
		}
		// On a dead machine nothing could have flushed, and the other members have the logs.
		if b.unflushed.Count++; !d.flushed && b.Running(d.machine.Serial) {
			b.unflushed.Violations = append(b.unflushed.Violations, "the volume of "+d.pod+" was deleted with logs that it had not flushed")
		}
	}
	return nil
}

func (b *bundle) findings() (checks []verdict.Check, residue []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, d := range b.disks {
		if d.prepared && d.up {
			residue = append(residue, "pod "+d.pod+" is still prepared for its shutdown")
		}
		if d.listed && d.wiped {
			residue = append(residue, "etcd still lists a member for the deleted volume of "+d.pod)
		}
	}
	for _, claim := range b.hostpath.Claims.List() {
		if _, marked := claim.Annotations["replank.dev/evacuation"]; marked {
			residue = append(residue, "PersistentVolumeClaim "+claim.Name+" still has replank's annotation")
		}
	}
	checks = []verdict.Check{b.unflushed, b.quorum}
	for i := range checks {
		checks[i].Violations = slices.Clone(checks[i].Violations)
	}
	return checks, residue
}
