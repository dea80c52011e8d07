//go:build soak

package sim

// checkCuts returns one mutant for each exported check of package safety, in which that check
// always passes.
func checkCuts() []mutant {
	check := func(file, function string, breaks Guarantee) mutant {
		return mutant{name: "safety." + function, breaks: breaks, file: "roll/safety/" + file, function: function, result: "nil"}
	}
	return []mutant{
		check("no_lost_copy.go", "MayRemove", NoLostCopy),
		check("orphaned_copies.go", "NoOrphanedCopy", NoLostCopy),
		check("one_domain.go", "MayStop", UnknownMeansWait),
		check("one_domain.go", "MayLock", OneDomain),
		check("one_domain.go", "Alone", OneDomain),
		check("one_domain.go", "Whole", OneDomain),
		check("control_plane.go", "NotControlPlane", OneDomain),
		inPlaceOnly(check("control_plane.go", "ControlPlaneJudged", OneDomain)),
		inPlaceOnly(check("in_place.go", "StopBlockers", UnknownMeansWait)),
		check("check_locks.go", "MayPassCheck", BudgetsHold),
		check("dead_nodes.go", "Settled", BudgetsHold),
		check("exact_machine.go", "Matched", ExactMachine),
		check("exact_machine.go", "MayDeletePool", ExactMachine),
		check("exact_machine.go", "Listed", ExactMachine),
		check("unknown_means_wait.go", "StorageKnown", UnknownMeansWait),
		check("unknown_means_wait.go", "Alarms", UnknownMeansWait),
		check("unknown_means_wait.go", "Believable", AlwaysExplains),
		check("unknown_means_wait.go", "TrulyEmpty", SuccessIsTrue),
		check("unknown_means_wait.go", "MayForget", ExactMachine),
	}
}

// guaranteeCuts returns mutants that remove a guard in the planner, or one part of a safety
// check.
func guaranteeCuts() []mutant {
	cut := func(file, function, result string, breaks Guarantee) mutant {
		return mutant{name: function, breaks: breaks, file: file, function: function, result: result}
	}
	return []mutant{
		cut("roll/safety/no_lost_copy.go", "volumesSpare", "nil", NoLostCopy),
		cut("roll/safety/exact_machine.go", "identified", "nil", UnknownMeansWait),
		cut("roll/safety/unknown_means_wait.go", "silent", "nil", AlwaysExplains),
		cut("roll/capacity/limits.go", "UsableSurge", "100 * l.step", BudgetsHold),
		cut("roll/capacity/status.go", "Keeps", "false", AlwaysExplains),
		cut("roll/safety/unknown_means_wait.go", "Stale", "answered.IsZero()", UnknownMeansWait),
		cut("roll/lifecycle/replacement.go", "edit", "r.note()", Resumable),
		cut("roll/state/roll.go", "Held", "false", FailureHalts),
		cut("roll/capacity/settings.go", "Restore", "nil", NoResidue),
		cut("roll/workload/recovery.go", "AwaitRecovery", "nil", WorkloadsReturn),
		cut("roll/lifecycle/advance.go", "recordWait", "", AlwaysExplains),
	}
}

// inPlaceCuts returns mutants that remove a guard of holds and in-place rolls.
func inPlaceCuts() []mutant {
	cut := func(name, file, function, result string, breaks Guarantee) mutant {
		return inPlaceOnly(mutant{name: name, breaks: breaks, file: "roll/" + file, function: function, result: result})
	}
	return []mutant{
		{
			name: "no new boot is needed", breaks: SuccessIsTrue, inPlace: true, file: "roll/lifecycle/step_maintain.go",
			old: "case spec.ExpectsReboot() && !r.rebooted():", new: "case !CUT && spec.ExpectsReboot() && !r.rebooted():",
		},
		{
			name: "any version will do", breaks: SuccessIsTrue, inPlace: true, file: "roll/lifecycle/step_maintain.go",
			old: `case spec.ExpectVersion != "" &&`, new: `case !CUT && spec.ExpectVersion != "" &&`,
		},
		cut("pods need not restart", "lifecycle/step_return.go", "podsRestarted", "nil", SuccessIsTrue),
		cut("copies need not return", "lifecycle/step_return.go", "copiesReturned", "nil", SuccessIsTrue),
		cut("a failed action runs again unasked", "lifecycle/step_maintain.go", "mayRetry", "r.action().Outcome == v1alpha1.ActionFailed", Resumable),
		cut("no node is claimed", "safety/claims.go", "ClaimedByOther", "Claim{}, false", ExactMachine),
		cut("rebuilds are not held off", "lifecycle/step_prepare.go", "holdOffRebuilds", "nil", NoResidue),
		cut("a hold-off is not restored", "lifecycle/step_return.go", "restoreMarked", "nil", NoResidue),
		cut("a hold always says that it is safe", "lifecycle/step_hold.go", "stillSafe", "nil", OneDomain),
		cut("unavailability has no limit", "capacity/limits.go", "mayTakeOut", "nil", BudgetsHold),
		cut("workers go first", "safety/control_plane.go", "IsControlPlane", "false", BudgetsHold),
	}
}

// drainCuts returns mutants that remove a guard of the holds for another tool's drain.
func drainCuts() []mutant {
	cut := func(name, function string, breaks Guarantee) mutant {
		return mutant{name: name, breaks: breaks, drainer: true, file: "roll/lifecycle/step_foreign_drain.go", function: function, result: "nil"}
	}
	return []mutant{
		cut("a drainer may always go on", "stillSafeToDrain", OneDomain),
		cut("no copy is rebuilt before a drainer's turn", "rebuildsFirst", NoLostCopy),
	}
}

func inPlaceOnly(m mutant) mutant {
	m.inPlace = true
	return m
}

// revertedFixes returns mutants that restore the first release's bugs, where checkCuts does
// not already.
func revertedFixes() []mutant {
	return []mutant{
		{name: "any NotReady node is dead", breaks: BudgetsHold, file: "roll/safety/dead_nodes.go", function: "mayReturn", result: "nil"},
		{name: "a dead node that returns stays dead", breaks: Finishes, file: "roll/lifecycle/advance.go", function: "deadNodeReturned", result: "false"},
		{
			name: "a consent covers every volume of the node", breaks: OneDomain, file: "roll/safety/consent.go",
			function: "GivesUp", result: "len(m.Accepted) > 0",
		},
		{
			name: "a consent covers what comes to be at risk later", breaks: NoLostCopy, file: "roll/dataloss/dataloss.go",
			old: "return !Covered(l, shown)", new: "return !CUT && !Covered(l, shown)",
		},
		{
			name: "waiting targets are unshielded", breaks: ExactMachine, file: "roll/planner/marking.go",
			old: "want := p.marksFor(row) | marks.Shield", new: "want := p.marksFor(row) | marks.Shield; if CUT { want = p.marksFor(row) }",
		},
		{
			name: "the minimum size falls to 0", breaks: ExactMachine, file: "roll/capacity/size_limits.go",
			old: "needed := max(0, g.size-p.unshownDeletions-1)", new: "needed := max(0, g.size-p.unshownDeletions-1); if CUT { needed = 0 }",
		},
		{
			name: "a Job's yes stands", breaks: UnknownMeansWait, file: "roll/lifecycle/checks.go",
			old: "(!safety.Stale(last.At, env.Clock.Now()) ||", new: "((CUT && check.Job != nil) || !safety.Stale(last.At, env.Clock.Now()) ||",
		},
		{
			name: "a pod that returns goes with the machine", breaks: BudgetsHold, file: "roll/lifecycle/drainer.go",
			old: "if rules.Consented(pod) != nil || rules.Completed(pod) != nil {", new: "if !CUT && (rules.Consented(pod) != nil || rules.Completed(pod) != nil) {",
		},
		{name: "drains go on outside the windows", breaks: BudgetsHold, file: "roll/lifecycle/step_copy.go", function: "drainWindow", result: "nil"},
		{
			name: "a failing check holds an abort", breaks: Finishes, file: "roll/lifecycle/checks.go",
			old: "if !r.env.Roll.Aborting ||", new: "if CUT || !r.env.Roll.Aborting ||",
		},
		{
			name: "a deleted pool is unreadable for ever", breaks: Finishes, file: "roll/capacity/pool.go",
			old: "provider.NotFound); p.absent", new: "provider.NotFound) && (!CUT || roll.Kind.DrainsPool()); p.absent",
		},
	}
}
