package sim

import (
	"cmp"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	oldVersion = "v1.33.1"
	newVersion = "v1.34.2"
	// staleTime is the longest that a kubelet takes after a boot to report the lost containers.
	staleTime = 3 * time.Second
)

// A power is the state of a machine's operating system.
type power struct {
	boots                int
	bootedAt, upgradedAt time.Time
	// off means that the machine has lost all its processes, and booting that it will return
	// without a person's help.
	off, booting bool
	// installed is the version on the disk, and running the kubelet's. Both are empty until
	// an upgrade.
	installed, running string
}

func (m *machine) bootID() string { return m.id + "-" + strconv.Itoa(m.boots) }

func (m *machine) nodeInfo() corev1.NodeSystemInfo {
	return corev1.NodeSystemInfo{BootID: m.bootID(), KubeletVersion: cmp.Or(m.running, oldVersion)}
}

// cutPower ends every process of a machine. Its pods look as they did until its kubelet is
// back.
func (w *world) cutPower(m *machine) {
	w.logf("machine  %s goes down", m)
	m.off = true
	for _, p := range w.pods {
		if p.host == m && p.started {
			p.started, p.stale = false, true
		}
	}
	w.powerOff(m)
	w.changed(m.pool)
}

// reboot takes a machine down for some time.
func (w *world) reboot(m *machine, down time.Duration) {
	w.cutPower(m)
	m.booting = true
	w.after(down, func() {
		m.booting = false
		w.boot(m)
	})
}

// bootTime is sometimes too short for the Node to turn NotReady, and sometimes longer than
// storage waits before it rebuilds.
func (w *world) bootTime() time.Duration {
	return pick(w, w.between(1, 6), w.between(1, 6), w.between(6, 30), w.between(40, 70))
}

// boot starts a machine. Its kubelet reports the new boot ID at once, and finds out a little
// later that the containers are gone.
func (w *world) boot(m *machine) {
	if !m.live() {
		return
	}
	w.logf("machine  %s boots", m)
	if m.ready() {
		w.seen[drawn(shortReboot)]++
	}
	w.noteReturn(m)
	m.off, m.up, m.stopped = false, true, false
	m.boots, m.bootedAt, m.running = m.boots+1, w.now, m.installed
	w.reportNodeInfo(m)
	w.syncReady(m)
	w.register(m)
	w.changed(m.pool)
	w.reconcileSoon()
	boots := m.boots
	w.after(w.between(0.5, staleTime.Seconds()), func() {
		if m.boots == boots && !m.off {
			w.noticeLostContainers(m)
		}
	})
}

func (w *world) noticeLostContainers(m *machine) {
	for _, p := range w.pods {
		if p.host == m && p.stale {
			if p.ready {
				w.seen[drawn(staleReadyPod)]++
			}
			p.stale, p.ready, p.restarts = false, false, p.restarts+1
			w.publishPod(p)
		}
	}
	w.reconcileSoon()
}

// reportNodeInfo has a kubelet that can reach the API server report its boot ID and version.
func (w *world) reportNodeInfo(m *machine) {
	if m.node == nil || !m.up || (m.boots == 0 && m.running == "") {
		return
	}
	if info, shown := m.nodeInfo(), &m.node.Status.NodeInfo; info.BootID != shown.BootID || info.KubeletVersion != shown.KubeletVersion {
		w.updateNode(m, func(n *corev1.Node) { n.Status.NodeInfo = info })
	}
}

// rebootUnasked is a crash of the kernel, or somebody's reboot with no drain.
func (w *world) rebootUnasked() {
	m := w.victim()
	if m == nil {
		return
	}
	down := w.bootTime()
	w.faultf("%s reboots, and is down for %s", m, down)
	w.harm(m, w.now.Add(down))
	w.reboot(m, down)
}
