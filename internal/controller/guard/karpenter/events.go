package karpenter

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	reasonDriftWaits = "GuardDriftWaits"
	// eventPause repeats an Event well before the API server drops it.
	eventPause = 30 * time.Minute
)

// A memo is what was last done about a drifted node.
type memo struct {
	podRefusal string
	podsReadAt time.Time
	// madeAt is when its successor was last asked for.
	madeAt time.Time
	said   string
	saidAt time.Time
}

func (r *Remover) memoOf(m member) *memo {
	if r.memos[m.claim.Name] == nil {
		r.memos[m.claim.Name] = &memo{}
	}
	return r.memos[m.claim.Name]
}

// explain says in an Event what a drifted node waits for, since there may be no hold yet to say so. If that
// fails, the next Sync tries again.
func (r *Remover) explain(ctx context.Context, m member, why string) {
	memo, now := r.memoOf(m), r.now()
	if memo.said == why && now.Sub(memo.saidAt) < eventPause {
		return
	}
	event := &eventsv1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: m.claim.Name + "-", Namespace: metav1.NamespaceDefault},
		EventTime:  metav1.NewMicroTime(now), ReportingController: "replank", ReportingInstance: "replank-guard",
		Regarding: corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: m.Node.Name, UID: m.Node.UID},
		Type:      corev1.EventTypeNormal, Action: "Guard", Reason: reasonDriftWaits,
		Note: fmt.Sprintf("%.1000s.", "node "+m.Node.Name+" is drifted and holds replicas. "+why),
	}
	if r.cluster.Create(ctx, event) == nil {
		memo.said, memo.saidAt = why, now
	}
}
