package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/render/terminal"
)

// stopped returns a roll that took n nodes through a step in place, and back into service.
func stopped(n int, spec v1alpha1.InPlace, step v1alpha1.ReplacementPhase) rollclient.View {
	v := finished(n, 1)
	v.Roll.Spec.InPlace = &spec
	for i, r := range v.Replacements {
		r.Spec.Machine, r.Status = r.Spec.Node, v1alpha1.NodeReplacementStatus{
			Method: v1alpha1.Stop, Storage: []v1alpha1.StorageStatus{{Name: "longhorn", Answer: "every volume keeps serving"}},
			InPlace: &v1alpha1.InPlaceStatus{BootID: fmt.Sprint("boot-", i), NewBootID: fmt.Sprint("next-", i), Version: "1.34.1"},
		}
		for at, phase := range []v1alpha1.ReplacementPhase{v1alpha1.Preparing, v1alpha1.Draining, v1alpha1.Detaching, v1alpha1.Verifying, step, v1alpha1.Recovering, v1alpha1.Done} {
			enter(r, phase, i*round+at*at*10)
		}
	}
	return v
}

// allForms returns the text, the page and the JSON.
func allForms(t *testing.T, v rollclient.View) string {
	t.Helper()
	r := New(v, "prod", at(9999))
	page, err := HTML(r)
	if err != nil {
		t.Fatal(err)
	}
	return Text(r, terminal.Style{}) + string(page) + jsonOf(t, r)
}

func TestAnInPlaceRollShowsBootsVersionsAndOutages(t *testing.T) {
	v := stopped(3, v1alpha1.InPlace{Job: &v1alpha1.NodeJob{Image: "upgrade:1", Args: []string{"s3cr3t"}}, ExpectReboot: true}, v1alpha1.Maintaining)
	v.Roll.Spec.Overrides.AcceptOutage = []string{"old-1@c0de"}
	text := allForms(t, v)
	wantAll(t, text, "Maintenance of nodes in pool workers by image upgrade:1", "3 of 3 maintained", "1.33.5 → 1.34.1", "Storage, before each stop",
		"<code>boot-2</code>", "A new boot ID", "<code>next-2</code>", "Override: acceptOutage", `"outageAccepted":true`, `"outcome":"Maintained"`, `"step":"Maintaining","machines":3`)
	for _, wrong := range []string{"s3cr3t", "deletion", "replaced", "New node"} {
		if strings.Contains(text, wrong) {
			t.Errorf("the report says %q", wrong)
		}
	}
}

func TestAHoldIsReportedInItsOwnWords(t *testing.T) {
	v := stopped(1, v1alpha1.InPlace{Hold: &v1alpha1.Hold{}}, v1alpha1.Held)
	v.Roll.Annotations = map[string]string{v1alpha1.HoldLabel: "fan", v1alpha1.HoldReasonAnnotation: "a new <fan>"}
	v.Roll.Spec.Targets.Nodes, v.Roll.Status.AbortedAt = []string{"old-0"}, micro(250)
	wantAll(t, allForms(t, v), "workers-1  Released", "Hold of node old-0", "The release began", "a new &lt;fan&gt;", `"outcome":"Released"`, `"newBoot":false`)

	r := v.Replacements[0]
	rewind(r, 5)
	v.Roll.Status.Phase, v.Roll.Status.AbortedAt, v.Roll.Status.FinishedAt = v1alpha1.RollRunning, nil, nil
	for reason, state := range map[v1alpha1.Reason]string{v1alpha1.ReasonAwaitingRelease: "Held", v1alpha1.ReasonStorageWorsened: "Unsafe"} {
		r.Status.Wait = &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: reason}}
		wantAll(t, allForms(t, v), "workers-1  "+state, `"outcome":"Held"`)
	}
}
