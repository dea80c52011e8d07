package terminal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/roll/forecast"
	"github.com/replank/replank/internal/roll/phrase"
)

// Longer lists are abbreviated. The JSON output has everything.
const (
	maxRounds   = 12
	maxInRound  = 10
	maxOfReason = 10
)

// Plan returns the page of a plan.
func Plan(plan forecast.Plan, style Style) string {
	p := &planPage{Style: style, shrink: plan.Shrink, inPlace: plan.InPlace}
	for _, pool := range plan.Pools {
		p.pool(pool, plan.Migration, describeStorage(plan.Storage, plan.Findings))
	}
	blockers := p.findings(plan.Findings, finding.Blocker, "Blockers", bad)
	warnings := p.findings(plan.Findings, finding.Warning, "Warnings", warning)
	unchecked := p.findings(plan.Findings, finding.Unchecked, "Unchecked", warning)
	if p.abbreviated {
		command := "`replank plan`"
		if plan.InPlace != nil {
			command = "--dry-run"
		}
		p.add(p.paint(faint, "Long lists are folded. With -o yaml, "+command+" shows everything."))
	}

	var caveats []string
	if warnings > 0 {
		caveats = append(caveats, phrase.Count(warnings, "warning"))
	}
	if unchecked > 0 {
		caveats = append(caveats, phrase.Count(unchecked, "check")+" not made")
	}
	switch {
	case plan.Blocked:
		p.add(p.paint(bad, "Blocked:") + " " + join(", ", phrase.Count(blockers, "blocker"), join(", ", caveats...)) + ". Nothing was changed.")
	case plan.Idle() && plan.InPlace != nil:
		p.add(p.nothingDue(unchecked > 0))
	case plan.Idle() && unchecked > 0:
		p.add(p.paint(warning, "Nothing is known to be outdated:") + " " + join(", ", caveats...) + ".")
	case plan.Idle():
		p.add(p.paint(good, "Nothing is outdated.") + " --all replaces every machine regardless.")
	default:
		p.add(p.paint(good, "No blockers:") + " " + join(", ", p.work(plan.Targets()), join(", ", caveats...)) + ".")
	}
	return page(p.lines)
}

type planPage struct {
	Style
	shrink      *v1alpha1.Shrink
	inPlace     *v1alpha1.InPlace
	lines       []string
	abbreviated bool
}

func (p *planPage) add(lines ...string) { p.lines = append(p.lines, lines...) }

func (p *planPage) field(name, value string) {
	if value != "" {
		p.add(p.wrap("  "+p.paint(faint, pad(name, len("Provider")))+"  ", plain, value)...)
	}
}

// work says what the plan does to so many targets, as in "3 machines to replace".
func (p *planPage) work(targets int) string {
	return p.count(targets) + " to " + verb(v1alpha1.NodeRollSpec{Shrink: p.shrink, InPlace: p.inPlace})
}

func (p *planPage) count(targets int) string {
	if p.inPlace != nil {
		return phrase.Count(targets, "node")
	}
	return phrase.Count(targets, "machine")
}

func (p *planPage) pool(pool forecast.Pool, migration *forecast.Migration, storage string) {
	if p.inPlace != nil {
		p.inPlacePool(pool, storage)
		return
	}
	p.add(p.paint(bold, "Pool "+Clean(pool.Name)) + fmt.Sprintf(": %d of %s", len(pool.Targets), p.work(pool.Machines)))
	p.field("Provider", pool.Provider)
	switch {
	case p.shrink == nil:
		p.field("Goal", pool.Goal)
	case p.shrink.DeletePool:
		p.field("Then", "the pool is deleted")
	default:
		p.field("Then", "the pool has "+phrase.Count(int(p.shrink.Size), "machine"))
	}
	if migration != nil {
		p.migration(*migration)
	}
	if len(pool.Targets) == 0 {
		p.add("")
		return
	}
	// If all targets have the same reason, it is shown once.
	first := pool.Targets[0]
	sameWhy := !slices.ContainsFunc(pool.Targets, func(t forecast.Target) bool { return t.Why != first.Why })
	if sameWhy && migration == nil {
		p.field("Why", first.Why)
	}
	p.field("Storage", storage)
	p.field("Data", bytesToMove(pool.Targets))
	if migration == nil && p.shrink == nil {
		p.field("Limits", fmt.Sprintf("surge %d, unavailable %d", pool.MaxSurge, pool.MaxUnavailable))
	}
	if p.shrink == nil {
		p.field("Peak", phrase.Count(pool.PeakSurge, "extra machine"))
	}
	p.add("")
	p.rounds(pool.Targets, sameWhy)
	p.add("")
}

func (p *planPage) migration(m forecast.Migration) {
	to, end := "pool "+m.To+", as it is", "pool "+m.From+" is deleted after the soak"
	if m.Create {
		to = "pool " + m.To + ", created as a copy"
	}
	if m.KeepOld {
		end = "pool " + m.From + " stays, drained and cordoned"
	}
	if m.KeepName {
		end = "it moves back to a new pool " + m.From + ", and " + m.To + " is deleted. Every pod moves twice"
	}
	p.field("Moves to", to)
	p.field("Then", end)
}

func (p *planPage) rounds(targets []forecast.Target, sameWhy bool) {
	byRound := map[int][]forecast.Target{}
	var nodes []string
	for _, t := range targets {
		byRound[t.Round], nodes = append(byRound[t.Round], t), append(nodes, t.Node)
	}
	blocked := byRound[0]
	delete(byRound, 0)
	numbers := slices.Sorted(maps.Keys(byRound))
	short := p.Shortener(nodes)

	// All rounds share one table, so that their columns align. notes is keyed by the index of the
	// row that a note follows.
	var rows [][]string
	notes := map[int][]string{}
	fold := func(note string) {
		notes[len(rows)-1] = append(notes[len(rows)-1], note)
		p.abbreviated = true
	}
	addRound := func(label string, round []forecast.Target) {
		shown := round
		if len(round) > maxInRound || (len(round) > maxInRound/2 && len(targets) > maxRounds*maxInRound/2) {
			shown = round[:3]
		}
		for _, t := range shown {
			t.Node = short(t.Node)
			rows = append(rows, targetRow(label, t, sameWhy))
			label = ""
		}
		if len(shown) < len(round) {
			fold(fmt.Sprintf("%s… and %d more in %s", strings.Repeat(" ", len("Round 10  ")), len(round)-len(shown), zones(round[len(shown):])))
		}
	}
	left := len(targets) - len(blocked)
	for i, number := range numbers {
		if len(numbers) > maxRounds && i == maxRounds/2 {
			fold(fmt.Sprintf("… and %d more rounds, with %s", len(numbers)-i, p.count(left)))
			break
		}
		addRound(pad(fmt.Sprintf("Round %d", number), len("Round 10")), byRound[number])
		left -= len(byRound[number])
	}
	addRound("Blocked ", blocked)

	for i, lines := range p.Table(rows, "  ", 1) {
		p.add(lines...)
		for _, note := range notes[i] {
			p.add("  " + p.paint(faint, Clean(note)))
		}
	}
}

func targetRow(label string, t forecast.Target, sameWhy bool) []string {
	var copies string
	if t.Copies == 1 {
		copies = "1 copy"
	} else if t.Copies > 1 {
		copies = fmt.Sprintf("%d copies", t.Copies)
	}
	var notes []string
	if t.Canary {
		notes = append(notes, "canary")
	}
	if t.Method == v1alpha1.DeleteFirst {
		notes = append(notes, "deleted first")
	}
	if !sameWhy {
		notes = append(notes, t.Why)
	}
	return []string{label, cmp.Or(t.Node, t.Machine), t.Zone, phrase.Count(t.Pods, "pod"), copies, join("; ", notes...)}
}

func zones(targets []forecast.Target) string {
	names := sets.New[string]()
	for _, t := range targets {
		names.Insert(t.Zone)
	}
	if names.Len() > 1 {
		return phrase.Count(names.Len(), "zone")
	}
	return cmp.Or(targets[0].Zone, "this round")
}

// findings adds the findings of one severity, grouped by reason, and returns how many there are.
func (p *planPage) findings(all []finding.Finding, severity finding.Severity, title string, t tone) int {
	var reasons []v1alpha1.Reason
	byReason := map[v1alpha1.Reason][]finding.Finding{}
	all = slices.DeleteFunc(slices.Clone(all), func(f finding.Finding) bool { return f.Severity != severity })
	for _, f := range all {
		if byReason[f.Reason] == nil {
			reasons = append(reasons, f.Reason)
		}
		byReason[f.Reason] = append(byReason[f.Reason], f)
	}
	if len(all) == 0 {
		return 0
	}
	p.add(p.paint(t, title))
	for _, reason := range reasons {
		like := byReason[reason]
		shown := like[:min(len(like), maxOfReason)]
		for i, f := range shown {
			// A remedy that the next finding shares is given once, after both.
			if i+1 < len(shown) && shown[i+1].Remedy == f.Remedy {
				f.Remedy = ""
			}
			p.add(p.bullet(t, f.Message, f.Remedy)...)
		}
		if len(shown) < len(like) {
			p.add("  " + p.paint(faint, fmt.Sprintf("… and %d more like these", len(like)-len(shown))))
			p.abbreviated = true
		}
	}
	p.add("")
	return len(all)
}

// bullet returns one item of a list of findings or failures.
func (s Style) bullet(t tone, message, remedy string) []string {
	lines := s.wrap("  "+s.paint(t, "•")+" ", plain, message)
	if remedy != "" {
		lines = append(lines, s.wrap("    "+s.paint(faint, "→")+" ", plain, remedy)...)
	}
	return lines
}
