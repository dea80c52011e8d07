package terminal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client"
	"github.com/replank/replank/internal/client/rollclient"
)

// A Listing is the output of `replank list -o json`. Lists are never null.
type Listing struct {
	Rolls []ListedRoll `json:"rolls"`
	HoldRecords
}

// A ListedRoll is a roll without its replacements.
type ListedRoll struct {
	Name  string             `json:"name"`
	Phase v1alpha1.RollPhase `json:"phase"`
	Pools []string           `json:"pools"`
	// InPlace is reboot, maintain or hold for a roll that keeps its machines.
	InPlace string `json:"inPlace,omitempty"`
	// MigratesTo names the new pool of a migration.
	MigratesTo string `json:"migratesTo,omitempty"`
	// WorkerPool names the WorkerPool that started the roll, if one did.
	WorkerPool string            `json:"workerPool,omitempty"`
	Total      int               `json:"total"`
	Done       int               `json:"done"`
	CreatedAt  metav1.Time       `json:"createdAt"`
	StartedAt  *metav1.MicroTime `json:"startedAt,omitempty"`
	FinishedAt *metav1.MicroTime `json:"finishedAt,omitempty"`
	Wait       *v1alpha1.Wait    `json:"wait,omitempty"`

	// shownPhase and shownPools are for people. They differ from Phase and Pools for the roll of a hold.
	shownPhase, shownPools string
}

// ListingOf returns the listing of some rolls and holds, in their order.
func ListingOf(views []rollclient.View, holds ...client.Hold) Listing {
	listing := Listing{Rolls: []ListedRoll{}, HoldRecords: HoldsOf(holds)}
	for _, v := range views {
		roll, t := v.Roll, countRoll(v)
		listed := ListedRoll{
			Name: roll.Name, Phase: v.Phase(), Pools: roll.Spec.Pools, WorkerPool: roll.Labels[v1alpha1.WorkerPoolLabel],
			Total: t.total, Done: t.done,
			CreatedAt: roll.CreationTimestamp, StartedAt: roll.Status.StartedAt, FinishedAt: roll.Status.FinishedAt,
			Wait: currentWait(v, roll.Status.Wait),
		}
		if m := roll.Spec.Migration; m != nil {
			listed.MigratesTo = m.To
		}
		listed.InPlace, listed.shownPhase = inPlaceAction(roll.Spec), phaseWord(v)
		switch listed.shownPools = join(" to ", strings.Join(roll.Spec.Pools, ","), listed.MigratesTo); {
		case roll.IsHold():
			listed.shownPools = "hold " + strings.Join(roll.Spec.Targets.Nodes, ",")
		case listed.InPlace != "":
			listed.shownPools = listed.InPlace + " " + listed.shownPools
		}
		for _, pool := range roll.Status.Pools {
			if listed.Wait == nil && !listed.Phase.Finished() {
				listed.Wait = currentWait(v, pool.Wait)
			}
		}
		listing.Rolls = append(listing.Rolls, listed)
	}
	return listing
}

// List returns the page of a listing. A hold that stands is shown once, in a table of its own.
func List(listing Listing, now time.Time, s Style) string {
	age := func(created metav1.Time) string { return duration.HumanDuration(max(0, now.Sub(created.Time))) }
	rolls := [][]string{{"ROLL", "PHASE", "DONE", "AGE", "POOLS", "REASON"}}
	for _, roll := range listing.Rolls {
		if slices.ContainsFunc(listing.Holds, func(hold HoldRecord) bool { return hold.Roll == roll.Name }) {
			continue
		}
		var reason v1alpha1.Reason
		if roll.Wait != nil && roll.Wait.Reason != v1alpha1.Reason(roll.Phase) {
			reason = roll.Wait.Reason
		}
		rolls = append(rolls, []string{roll.Name, roll.shownPhase, fmt.Sprintf("%d of %d", roll.Done, roll.Total), age(roll.CreatedAt), roll.shownPools, string(reason)})
	}
	holds := [][]string{{"HOLD", "PHASE", "NODE", "DISKS", "AGE", "WAITS FOR", "REASON"}}
	for _, hold := range listing.Holds {
		disks, waitsFor := "kept", "-"
		if hold.Remove {
			disks = "removed"
		}
		if hold.Wait != nil {
			waitsFor = string(hold.Wait.Reason)
		}
		holds = append(holds, []string{hold.Name, string(cmp.Or(hold.Phase, v1alpha1.HoldPending)), hold.Node, disks, age(hold.CreatedAt), waitsFor, hold.Reason})
	}
	var tables []string
	for _, rows := range [][][]string{rolls, holds} {
		if len(rows) > 1 {
			tables = append(tables, page(s.headedTable(rows, "")))
		}
	}
	return strings.Join(tables, "\n")
}
