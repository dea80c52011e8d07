package karpenter

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/controller/guard"
	"github.com/replank/replank/internal/roll/snapshot"
)

// This file follows the rules by which Karpenter passes over a drifted node, so that no data is moved off a node
// that would then stay.

// podsPause is how long a refusal for a node's pods stands, before they are listed again.
const podsPause = 30 * time.Second

// refusal says why Karpenter would not remove a drifted node if our shield were lifted, or returns "".
func (r *Remover) refusal(ctx context.Context, pool *nodePool, m member, standings []guard.Standing) (string, error) {
	size, down := 0, 0
	for _, s := range standings {
		if s.Node.Labels[poolLabel] == pool.Name && s.Node.Labels["karpenter.sh/initialized"] == "true" {
			if size++; leaving(s.Node) || !snapshot.NewNode(s.Node).Ready {
				down++
			}
		}
	}
	switch allowed := pool.allowedDrifts(max(size, 1), r.now()); {
	case m.Node.Annotations[doNotDisrupt] == "true" && !slices.Contains(shieldsOf(m.Node), doNotDisrupt):
		return "it has an annotation " + doNotDisrupt + " that is not the guard's", nil
	case allowed == 0:
		return "a disruption budget of NodePool " + pool.Name + " allows no drift", nil
	case m.begun():
		// The other obstacles come and go, and giving the turn up would waste the copying.
		return "", nil
	case down >= allowed:
		return "the disruption budget of NodePool " + pool.Name + " is used up by nodes that are leaving or NotReady", nil
	case m.claim.Spec.TerminationGracePeriod != "":
		// With one, Karpenter takes a drifted node whatever its pods say.
		return "", nil
	}
	memo := r.memoOf(m)
	if memo.podRefusal == "" || r.now().Sub(memo.podsReadAt) > podsPause {
		refusal, err := r.podRefusal(ctx, m.Node.Name)
		if err != nil {
			return "", err
		}
		memo.podRefusal, memo.podsReadAt = refusal, r.now()
	}
	return memo.podRefusal, nil
}

// shieldsOf returns the annotations of a node that are the guard's.
func shieldsOf(node *corev1.Node) []string {
	return strings.FieldsFunc(node.Annotations[v1alpha1.GuardedAnnotation], func(r rune) bool { return r == ',' })
}

// allowedDrifts returns how many of a pool's nodes may be disrupted for drift. As in Karpenter, the strictest
// budget wins, and one that cannot be parsed allows none.
func (p *nodePool) allowedDrifts(size int, now time.Time) int {
	allowed := size
	for _, b := range p.Spec.Disruption.Budgets {
		active, err := b.active(now)
		if err != nil {
			return 0
		}
		if active && (b.Reasons == nil || slices.Contains(b.Reasons, "Drifted")) {
			nodes, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(b.Nodes)), size, true) // 0 with an error
			allowed = min(allowed, nodes)
		}
	}
	return allowed
}

func (b budget) active(now time.Time) (bool, error) {
	if b.Schedule == "" && b.Duration == "" {
		return true, nil
	}
	duration, err := time.ParseDuration(b.Duration)
	if err != nil {
		return false, err
	}
	schedule, err := cron.ParseStandard("TZ=UTC " + b.Schedule)
	if err != nil {
		return false, err
	}
	return !schedule.Next(now.UTC().Add(-duration)).After(now), nil
}

func (r *Remover) podRefusal(ctx context.Context, node string) (string, error) {
	var pods corev1.PodList
	if err := r.cluster.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return "", fmt.Errorf("list the pods of node %s: %w", node, err)
	}
	var budgets policyv1.PodDisruptionBudgetList
	if err := r.cluster.List(ctx, &budgets); err != nil {
		return "", fmt.Errorf("list PodDisruptionBudgets: %w", err)
	}
	const unless = ", and the NodeClaim has no terminationGracePeriod"
	for i := range pods.Items {
		pod := &pods.Items[i]
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
			continue
		}
		if asksToStay(pod, r.now()) {
			return fmt.Sprintf("pod %s/%s has the annotation %s%s", pod.Namespace, pod.Name, doNotDisrupt, unless), nil
		}
		if at := slices.IndexFunc(budgets.Items, func(b policyv1.PodDisruptionBudget) bool { return holds(&b, pod) }); at >= 0 {
			return fmt.Sprintf("PodDisruptionBudget %s/%s allows no eviction%s", pod.Namespace, budgets.Items[at].Name, unless), nil
		}
	}
	return "", nil
}

// asksToStay reads a pod's annotation, which is "true" or a time from the pod's start.
func asksToStay(pod *corev1.Pod, now time.Time) bool {
	value := pod.Annotations[doNotDisrupt]
	if duration, err := time.ParseDuration(value); err == nil && duration > 0 {
		return pod.Status.StartTime == nil || now.Sub(pod.Status.StartTime.Time) < duration
	}
	return value == "true"
}

// holds reports whether a budget would refuse an eviction that Karpenter's drain has to make.
func holds(b *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	if b.Namespace != pod.Namespace || b.Status.DisruptionsAllowed > 0 {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(b.Spec.Selector)
	if err != nil || !selector.Matches(labels.Set(pod.Labels)) {
		return false
	}
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	tolerates := slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == disruptedTaint || t.Key == "") && t.Value == "" && (t.Effect == corev1.TaintEffectNoSchedule || t.Effect == "")
	})
	exempt := ptr.Deref(b.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionFalse
		})
	return !static && !tolerates && !exempt
}
