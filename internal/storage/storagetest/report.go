package storagetest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/replank/replank/internal/finding"
	"github.com/replank/replank/internal/storage"
)

// CheckReport fails the test if the report breaks a rule that holds for every
// report, whatever state the system is in.
func CheckReport(t testing.TB, r storage.Report) {
	t.Helper()
	for _, breach := range breaches(r) {
		t.Errorf("malformed report: %s", breach)
	}
}

func breaches(r storage.Report) []string {
	const offer = "--accept-data-loss "
	var found []string
	require := func(ok bool, format string, args ...any) {
		if !ok {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	checkFinding := func(f finding.Finding) {
		require(f.Severity != "" && f.Reason != "" && f.Message != "", "finding %+v lacks a severity, reason or message", f)
		require(f.Severity != finding.Blocker || f.Remedy != "", "blocker %s has no remedy", f.Reason)
		require(f.OffersDataLoss == strings.Contains(f.Remedy, offer), "OffersDataLoss does not match the remedy %q", f.Remedy)
	}
	for name, m := range r.Members {
		require(name != "", "a member has no name")
		require(m.Domain != "", "member %s has no domain", name)
		require(m.Free >= 0 && m.WorkLeft >= 0, "member %s has Free %d and WorkLeft %d", name, m.Free, m.WorkLeft)
		require(m.Ready || !m.Accepts, "member %s accepts copies and is not Ready", name)
		require(m.Accepts || len(m.Disks) == 0, "member %s has disks with room, and accepts nothing", name)
		for _, f := range slices.Concat(m.DrainBlockers, m.RemovalBlockers, m.SuccessorWarnings, m.StopFindings) {
			checkFinding(f)
		}
		if m.Refusal != nil {
			require(m.Refusal.Severity == finding.Blocker, "the refusal of member %s is no blocker", name)
			checkFinding(*m.Refusal)
		}
	}
	names := map[string]bool{}
	for _, v := range r.Volumes {
		require(v.Name != "" && !names[v.Name], "volume name %q is empty or used twice", v.Name)
		names[v.Name] = true
		handedOver := v.Want == 1 && len(v.Copies) == 1 && v.Copies[0].Fate == storage.Kept && r.Members[v.Copies[0].Node].NeedsHandover
		require(v.Want >= v.Quorum && (v.Quorum >= 1 || handedOver || (r.ControlPlane && v.Want == 1)), "%s has Want %d and Quorum %d", v.Name, v.Want, v.Quorum)
		require(v.OffersDataLoss == strings.Contains(v.Remedy+v.Stuck, offer), "OffersDataLoss does not match the remedy of %s", v.Name)
		require(v.Size >= 0, "%s has Size %d", v.Name, v.Size)
		for _, c := range v.Copies {
			if c.DrainBlocker != nil {
				checkFinding(*c.DrainBlocker)
			}
			_, member := r.Members[c.Node]
			require(c.Node == "" || member, "%s has a copy on %s, which is no member", v.Name, c.Node)
		}
	}
	for _, selector := range r.Pods {
		require(selector.Namespace != "", "pod selector %v has no namespace", selector.Labels)
	}
	for _, alarm := range r.Alarms {
		require(alarm.Code != "", "alarm %q has no code", alarm.Message)
	}
	for _, f := range slices.Concat(r.Findings, r.Notices) {
		checkFinding(f)
	}
	return found
}
