package terminal

import (
	"cmp"
	"slices"
	"strings"

	"github.com/replank/replank/internal/client/loader"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/phrase"
)

// Answer returns the page of can-stop and can-remove. Its first word is the answer.
func Answer(a loader.Answer, style Style) string {
	p := &planPage{Style: style}
	question := "go offline now"
	switch several := len(a.Nodes) > 1; {
	case a.Remove && several:
		question = "lose their disks now"
	case a.Remove:
		question = "lose its disks now"
	case several:
		question = "go offline together now"
	}
	if a.Allowed {
		p.add(p.wrap(p.paint(good, "Yes:")+" ", plain, phrase.Some(a.Nodes)+" may "+question+".")...)
	} else {
		p.add(p.wrap(p.paint(bad, "No:")+" ", plain, phrase.Some(a.Nodes)+" may not "+question+".")...)
	}
	p.answer(a, "Reasons")
	for p.lines[len(p.lines)-1] == "" {
		p.lines = p.lines[:len(p.lines)-1]
	}
	return page(p.lines)
}

// HoldPlan returns the page that hold shows before it changes anything.
func HoldPlan(a loader.Answer, style Style) string {
	p := &planPage{Style: style}
	p.add(p.wrap(p.paint(bold, "Hold")+" ", plain, strings.Join(a.Nodes, ", "))...)
	if a.Remove {
		p.field("Data", "moved off first, so that the disks may be lost")
	} else {
		p.field("Data", "stays on the disks, which must come back")
	}
	if blockers := p.answer(a, "Blockers"); blockers > 0 {
		p.add(p.paint(bad, "Blocked:") + " " + phrase.Count(blockers, "blocker") + ". Nothing was changed.")
	} else {
		p.add(p.paint(good, "No blockers:") + " " + phrase.Count(len(a.Nodes), "node") + " to hold.")
	}
	return page(p.lines)
}

// answer adds the storage systems and the findings, and returns how many of those are blockers.
func (p *planPage) answer(a loader.Answer, blockersTitle string) (blockers int) {
	p.field("Storage", describeStorage(a.Storage, a.Findings))
	p.add("")
	blockers = p.findings(a.Findings, finding.Blocker, blockersTitle, bad)
	p.findings(a.Findings, finding.Warning, "Warnings", warning)
	p.findings(a.Findings, finding.Unchecked, "Unchecked", warning)
	if p.abbreviated {
		p.add(p.paint(faint, "Long lists are folded. -o yaml shows everything."))
	}
	return blockers
}

func describeStorage(systems []string, findings []finding.Finding) string {
	storage := strings.Join(systems, ", ")
	if slices.ContainsFunc(findings, func(f finding.Finding) bool { return f.Reason == loader.ReasonStorageNotAsked }) {
		storage = join("; ", storage, "not fully checked")
	}
	return cmp.Or(storage, "none found on the nodes")
}
