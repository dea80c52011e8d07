package sim

import (
	"slices"
	"time"
)

const (
	// oldestAnswer is how old a read may be when replank decides on it. A cloud read's age
	// counts from the request, and a storage read's from the reply.
	oldestAnswer = 20 * time.Second
	// propagation is how long a change takes to reach a watch or a storage system.
	propagation = time.Second
)

// An excuse is a reason why an apparent breach is not one, usually because replank could not
// have known. Each use that changes a verdict is counted. docs/testing.md lists them all.
type excuse string

const (
	copyHarmedUnseen   excuse = "copy harmed after the answer"
	copyArrivedUnseen  excuse = "copy came after the answer"
	nodeHarmedUnseen   excuse = "node harmed unseen"
	returnedUnseen     excuse = "dead node returned unseen"
	joinedUnseen       excuse = "node joined during its deletion"
	madeUnseen         excuse = "machine made after the answer"
	complaintUnseen    excuse = "objection raised after the answer"
	askedUnseen        excuse = "request not yet seen"
	podArrivedUnseen   excuse = "pod arrived during the deletion"
	harmlessPodReturns excuse = "unguarded pod keeps returning"
	workloadHarmed     excuse = "workload harmed while it recovers"
	emptyMachine       excuse = "machine without copies deleted"
	spareTakenBack     excuse = "unused machine of ours taken back"
	undetectable       excuse = "false absence withheld"
	sizeInDoubt        excuse = "two resizes crossed"
	etcdUntraced       excuse = "control plane without Nodes"
	limitFollowsSize   excuse = "limit left at the owner's size"
	extraSuccessor     excuse = "target removed after its successor came"
	proofCameEarly     excuse = "proof came from elsewhere"
	nodeReplacedUnseen excuse = "Node registered anew during its stop"
	podLeftNoTrace     excuse = "pod deleted before it was seen"
	leftForDrainer     excuse = "quorum member left to the drainer"
	volumeFelled       excuse = "volume felled by faults"
	haltAfterFault     excuse = "halt explained by a fault"
)

func excuses() []excuse {
	return []excuse{
		copyHarmedUnseen, copyArrivedUnseen, nodeHarmedUnseen, returnedUnseen, joinedUnseen, madeUnseen, complaintUnseen, askedUnseen,
		podArrivedUnseen, harmlessPodReturns, workloadHarmed, emptyMachine, spareTakenBack, undetectable,
		etcdUntraced, sizeInDoubt, limitFollowsSize, extraSuccessor, proofCameEarly, nodeReplacedUnseen,
		podLeftNoTrace, leftForDrainer, volumeFelled, haltAfterFault,
	}
}

func (e excuse) key() string { return "excuse: " + string(e) }

// excused counts the excuse if it applies, and reports whether it does.
func (w *world) excused(e excuse, applies bool) bool {
	if applies {
		w.seen[e.key()]++
		w.logf("judge    excuses: %s", e)
	}
	return applies
}

// A span is a stretch of time.
type span struct{ from, until time.Time }

// watchHorizon returns the time before which every change to objects of a kind was visible to
// a decision made at the given time.
func (w *world) watchHorizon(k kind, decided time.Time) time.Time {
	horizon := decided.Add(-propagation)
	for _, stall := range w.storm.stalls[k] {
		if stall.from.Before(horizon) && stall.until.After(horizon) {
			horizon = stall.from.Add(-propagation)
		}
	}
	return horizon
}

// horizon returns the time before which every change to the pool was visible to a decision
// made at the given time.
func (p *pool) horizon(decided time.Time) time.Time { return decided.Add(-oldestAnswer - p.lag) }

// horizon returns the time before which every change to the system was visible to a decision
// made at the given time. It is zero if no read was fresh enough to decide on.
func (s *system) horizon(decided time.Time) (horizon time.Time) {
	for _, answer := range slices.Backward(s.answers) {
		if answer.until.Before(decided.Add(-oldestAnswer)) {
			break
		}
		if asOf := answer.from.Add(-s.lag - propagation); !answer.until.After(decided) && (horizon.IsZero() || asOf.Before(horizon)) {
			horizon = asOf
		}
	}
	return horizon
}

// knew reports whether an event happened early enough that replank must have seen it. An event
// after the horizon is excused.
func (w *world) knew(happened, horizon time.Time, e excuse) bool {
	return !happened.IsZero() && !w.excused(e, happened.After(horizon))
}

// wasAsked reports whether replank must have seen a user's change to a roll.
func (w *world) wasAsked(asked, decided time.Time) bool {
	return w.knew(asked, w.watchHorizon(rollKind, decided), askedUnseen)
}
