package cli

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
)

// checkFlagsApply refuses the flags of resume that mean nothing for a roll of this kind.
func (s resumeOptions) checkFlagsApply(roll *v1alpha1.NodeRoll) error {
	inPlace := roll.Spec.InPlace
	if inPlace == nil {
		inPlace = &v1alpha1.InPlace{}
	}
	for _, flag := range []struct {
		name           string
		given, applies bool
	}{
		{"--exec", s.action.command != "", inPlace.Exec != nil},
		{"--job-image", s.action.job != nil, inPlace.Job != nil},
		{"--reboot-image", s.action.rebootImage != "", inPlace.Reboot != nil},
		{"--namespace", s.action.namespace != "", inPlace.RunsPods()},
		{"--accept-outage", len(s.spec.Overrides.AcceptOutage) > 0, roll.Spec.KeepsDisks()},
		{"--accept-data-loss", len(s.spec.Overrides.AcceptDataLoss) > 0, !roll.Spec.KeepsDisks()},
	} {
		if flag.given && !flag.applies {
			return usage(fmt.Sprintf("%s does not apply to roll %s (%s)", flag.name, roll.Name, commandLine(roll.Spec)))
		}
	}
	return nil
}

// checkAction returns the spec that a roll has once resume has corrected its action. It refuses to change
// the action of a roll that is running, and to resume one without the command that it needs.
func (a *app) checkAction(s resumeOptions, view rollclient.View) (v1alpha1.NodeRollSpec, error) {
	roll := view.Roll.DeepCopy()
	if err := s.action.checkShell(); err != nil {
		return roll.Spec, err
	}
	s.action.amend(roll)
	switch {
	case s.action.command == "" && !s.abort && view.NeedsCommand(s.skip):
		return roll.Spec, refusef("roll %s runs a command on your machine, which is never stored. Give it again, as in `replank resume %[1]s --exec COMMAND`", roll.Name)
	case equality.Semantic.DeepEqual(roll.Spec.InPlace, view.Roll.Spec.InPlace):
	case !slices.Contains([]v1alpha1.RollPhase{v1alpha1.RollHalted, v1alpha1.RollPaused, v1alpha1.RollBlocked}, view.Phase()):
		return roll.Spec, refusef("roll %s is running with another action. To change that, first run `replank pause %[1]s`", roll.Name)
	default:
		a.note("The action differs from the one that roll %s had so far. The nodes that are done stay as they are.", roll.Name)
	}
	return roll.Spec, nil
}
