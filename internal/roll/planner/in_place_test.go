package planner_test

import (
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/datadriven"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/roll/action"
	"github.com/replank/replank/internal/roll/preflight"
)

// This file holds the statements and effects of in-place rolls.

// inPlaceAttributes make a roll an in-place one, of all nodes unless it names some.
func inPlaceAttributes(spec *v1alpha1.NodeRollSpec) attributes {
	begin := func(inPlace v1alpha1.InPlace) {
		spec.InPlace, spec.Targets.All = &inPlace, len(spec.Targets.Nodes) == 0
	}
	return attributes{
		"reboot": func() { begin(v1alpha1.InPlace{Reboot: &v1alpha1.Reboot{}}) },
		"job":    func() { begin(v1alpha1.InPlace{Job: &v1alpha1.NodeJob{Image: "upgrade"}}) },
		"exec":   func() { begin(v1alpha1.InPlace{Exec: &v1alpha1.Exec{}}) },
		"hold": func(nodes string) {
			spec.Targets.Nodes = words(nodes)
			begin(v1alpha1.InPlace{Hold: &v1alpha1.Hold{}, Nodes: words(nodes)})
		},
		"drainer": func(name string) { spec.InPlace.Hold.Drainer = name },
		"remove":  func() { spec.InPlace.Hold.Remove = true },
		"due": func(nodes string) {
			for _, node := range words(nodes) {
				spec.InPlace.Due, spec.Targets.All = append(spec.InPlace.Due, v1alpha1.DueNode{Node: node, BootID: "first"}), false
			}
		},
		"selector":       func(selector string) { spec.InPlace.Selector = selector },
		"expect-reboot":  func() { spec.InPlace.ExpectReboot = true },
		"expect-version": func(version string) { spec.InPlace.ExpectVersion = version },
	}
}

func (p *player) runTask(a action.RunTask) {
	pod := &corev1.Pod{ObjectMeta: p.meta(a.Pod.Name), Spec: corev1.PodSpec{NodeName: a.Node}}
	pod.Namespace, pod.Labels = a.Pod.Namespace, map[string]string{v1alpha1.TaskLabel: "job"}
	p.objects["pod "+pod.Name] = pod
}

// describeTask changes the pod that reboots or maintains a node.
func (w *world) describeTask(node string, args []datadriven.CmdArg) {
	pods := all[*corev1.Pod](w)
	pod := pods[slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == node && pod.Labels[v1alpha1.TaskLabel] != "" })]
	show := func(phase corev1.PodPhase, state corev1.ContainerState) func() {
		return func() {
			pod.Status = corev1.PodStatus{Phase: phase, ContainerStatuses: []corev1.ContainerStatus{{State: state}}}
		}
	}
	ended := func(code int32, reason, output string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, Message: output}}
	}
	attributes{
		"succeeded": show(corev1.PodSucceeded, ended(0, "Completed", "")),
		"failed":    show(corev1.PodFailed, ended(1, "Error", "no space left")),
		"lost":      show(corev1.PodFailed, ended(255, "Unknown", "")),
		"stuck":     show(corev1.PodPending, corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}),
		"deleted":   func() { delete(w.objects, "pod "+pod.Name) },
	}.set(w.t, args)
}

// describeCommand plays the process that runs a node's command.
func (w *world) describeCommand(node string, args []datadriven.CmdArg) {
	reps := all[*v1alpha1.NodeReplacement](w)
	act := reps[slices.IndexFunc(reps, func(rep *v1alpha1.NodeReplacement) bool { return rep.Spec.Node == node })].Status.InPlace.Action
	attributes{
		"taken":   func() { act.StartedAt, act.Runner = &metav1.MicroTime{Time: w.now}, "laptop" },
		"alive":   func() { act.AskedAt = nil },
		"outcome": (*string)(&act.Outcome), "says": &act.Message,
	}.set(w.t, args)
}

// canStop prints the answer about the nodes of the last roll, which is a hold.
func (w *world) canStop() string {
	delete(w.objects, "roll "+w.roll.Name)
	w.stopping = slices.Concat(w.stopping, w.roll.Spec.Targets.Nodes)
	findings, err := preflight.CanStop(w.snapshot(), w.roll, w.now)
	if err != nil {
		return "error: " + err.Error()
	}
	var out strings.Builder
	w.printFindings(&out, findings)
	return "asked\n" + out.String()
}

func withAll(a, b attributes) attributes {
	maps.Copy(a, b)
	return a
}
