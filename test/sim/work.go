package sim

import "github.com/replank/replank/api/v1alpha1"

// These are the exit codes of a node's action.
const (
	exitOK     = 0
	exitFailed = 1
	// exitLost is what a process leaves whose machine went down under it.
	exitLost = 255
)

// A work is one run of a node's action: what a pod or a command does to the machine. It does what
// the roll expects of it, unless a fault strikes.
type work struct {
	stop *stop
	// intent is the stored record of this run.
	intent v1alpha1.InPlaceStatus
	// boots is the machine's count of boots when the work began.
	boots         int
	killed, hangs bool
	exit          func(code int)
}

func (w *world) beginWork(s *stop, intent v1alpha1.InPlaceStatus, exit func(code int)) *work {
	m, k := s.machine, &work{stop: s, intent: intent, boots: s.machine.boots, exit: exit}
	w.logf("machine  the action of %s begins", m)
	w.judgeRun(s, intent.Action.At.Time)
	d := w.between(0.1, 8)
	if s.roll.object.Spec.InPlace.Reboot != nil {
		d = w.between(0.01, 0.5)
	} else if k.hangs = w.strikes(actionHangs, 0.15); k.hangs {
		d = w.between(200, 400)
		w.logf("FAULT    the action of %s takes %s", m, d)
		w.noteFault(string(actionHangs), w.now.Add(d))
	}
	w.after(d, func() { w.finishWork(k) })
	return k
}

// cutShort reports whether the machine has gone down since the work began.
func (k *work) cutShort() bool { return !k.stop.machine.up || k.stop.machine.boots != k.boots }

func (w *world) finishWork(k *work) {
	m, spec := k.stop.machine, k.stop.roll.object.Spec.InPlace
	switch {
	case k.killed:
		return
	case k.cutShort():
		k.exit(exitLost)
		return
	case w.strikes(actionFails, 0.25):
		w.logf("FAULT    the action of %s fails", m)
		k.exit(exitFailed)
		return
	case (spec.ExpectsReboot() || spec.ExpectVersion != "") && w.strikes(actionIdles, 0.2):
		w.logf("FAULT    the action of %s does nothing, and exits with 0", m)
		k.stop.spoiled = true
		k.exit(exitOK)
		return
	}
	k.stop.worked = true
	if spec.ExpectVersion != "" {
		m.installed = spec.ExpectVersion
	}
	if spec.ExpectsReboot() {
		w.rebootFor(k)
		return
	}
	k.exit(exitOK)
	// A kubelet that restarts leaves its containers running.
	w.after(w.between(0.5, 10), func() {
		m.running, m.upgradedAt = m.installed, w.now
		w.reconcileSoon()
	})
}

// rebootFor ends a work with its reboot. The action may exit before the machine goes down. If it
// does not, a pod is lost in the reboot, and a command waits for the machine as Ansible does.
func (w *world) rebootFor(k *work) {
	m, down := k.stop.machine, w.bootTime()
	goDown := func() {
		if k.cutShort() {
			return
		}
		w.judgeHandOver(k.stop, k.intent.Action.At.Time, "rebooted")
		w.seen["reboot"]++
		if !w.strikes(staysAway, 0.25) {
			w.reboot(m, down)
			return
		}
		w.logf("FAULT    %s does not come back", m)
		w.harm(m, w.now)
		w.cutPower(m)
		if w.chance(0.5) {
			w.after(w.between(100, 400), func() { w.revive(m) })
		}
	}
	if w.chance(0.5) && !w.excused(proofCameEarly, k.intent.BootID != m.bootID()) {
		k.exit(exitOK)
		w.after(w.between(0.1, 8), goDown)
		return
	}
	goDown()
	if k.stop.roll.object.Spec.InPlace.Exec == nil {
		k.exit(exitLost)
		return
	}
	w.after(down+w.between(0, 5), func() {
		switch {
		case k.killed:
		case m.boots == k.boots:
			k.exit(exitFailed)
		default:
			k.exit(exitOK)
		}
	})
}
