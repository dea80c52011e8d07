package bundled

import (
	"context"
	"encoding/json"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/storage"
)

// markAnnotation is on the claim of a member that is to be replaced, and goes with it.
const markAnnotation = "replank.dev/evacuation"

type mark struct {
	Node    string `json:"node"`
	Machine string `json:"machine"`
	// Retiring is stored before the first step that cannot be undone.
	Retiring bool `json:"retiring,omitempty"`
}

// vacated reports whether the drain has taken the member out of service, or its
// node is drained while it is down.
func (m *member) vacated() bool {
	if m.host == nil {
		return true
	}
	return m.host.Spec.Unschedulable && (!ready(m.host) || m.pod == nil || m.pod.Spec.NodeName != m.node)
}

// spares reports whether every other member is healthy, and this one is not. Only
// then is its data given up.
func (s *set) spares(m *member) bool { return !m.healthy && len(s.healthy()) == len(s.members)-1 }

// due reports whether evacuate has a step to take.
func (s *set) due(m *member) bool {
	return m.mark.Machine == "" || m.unprepared || (m.vacated() && s.spares(m))
}

func (s *set) evacuate(ctx context.Context, m *member, target storage.Node) error {
	if m.mark.Machine != target.Machine {
		if err := s.putMark(ctx, m, &mark{Node: target.Name, Machine: target.Machine}); err != nil {
			return err
		}
	}
	switch {
	case m.unprepared:
		return s.prepare(ctx, s, m)
	case m.vacated() && s.spares(m):
		return s.retire(ctx, m)
	default:
		return nil
	}
}

func (s *set) restore(ctx context.Context, m *member, target storage.Node) error {
	switch {
	case m.mark.Machine != target.Machine:
		return nil
	case m.mark.Retiring && !m.healthy:
		// The others may have forgotten it, so the only way back is a new member.
		return s.retire(ctx, m)
	case s.unprepare != nil && m.healthy && !m.unprepared:
		// A member that has stopped since has undone this by itself.
		if err := s.unprepare(ctx, s, m); err != nil {
			return err
		}
	}
	return s.putMark(ctx, m, nil)
}

// forget replaces a member whose machine went before it could be replaced.
func (s *set) forget(ctx context.Context, m *member, target storage.Node) error {
	switch {
	case m.mark.Machine != "" && m.mark.Machine != target.Machine:
		return nil
	case m.mark.Machine == "" && (target.Reused || m.host != nil):
		// Nothing shows that the volume was on the machine that is gone.
		return nil
	case m.healthy:
		return s.putMark(ctx, m, nil)
	default:
		m.mark.Node, m.mark.Machine = target.Name, target.Machine
		return s.retire(ctx, m)
	}
}

// retire gives a member's volume up, so that the StatefulSet makes a new one.
func (s *set) retire(ctx context.Context, m *member) error {
	if !s.spares(m) {
		return errors.New("its volume is kept until all the other members are healthy")
	}
	if blocker := s.bootstrapBlocker(); blocker != nil {
		return errors.New(blocker.Message + ". " + blocker.Remedy)
	}
	if !m.mark.Retiring {
		if err := s.putMark(ctx, m, &mark{Node: m.mark.Node, Machine: m.mark.Machine, Retiring: true}); err != nil {
			return err
		}
	}
	if s.expel != nil {
		if err := s.expel(ctx, s, m); err != nil {
			return err
		}
	}
	core := corev1.SchemeGroupVersion
	if err := s.api.Delete(ctx, core.WithKind("PersistentVolumeClaim"), client.ObjectKeyFromObject(m.claim), client.Preconditions{UID: &m.claim.UID}); err != nil || m.pod == nil {
		return err
	}
	// A pod that is on a node keeps the claim from going, and before Kubernetes 1.27 a
	// StatefulSet makes a claim only with a new pod. This one serves nothing.
	options := []client.DeleteOption{client.Preconditions{UID: &m.pod.UID}}
	if !ready(m.host) {
		// No kubelet will confirm that it has ended.
		options = append(options, client.GracePeriodSeconds(0))
	}
	return s.api.Delete(ctx, core.WithKind("Pod"), client.ObjectKeyFromObject(m.pod), options...)
}

// putMark writes the mark, or removes it if it is nil. The patch names the claim's
// UID, so it fails on a new claim of the same name.
func (s *set) putMark(ctx context.Context, m *member, next *mark) error {
	var value *string
	if m.mark = (mark{}); next != nil {
		text, err := json.Marshal(next)
		if err != nil {
			return err
		}
		m.mark, value = *next, new(string(text))
	}
	patch := map[string]any{"metadata": map[string]any{"uid": m.claim.UID, "annotations": map[string]*string{markAnnotation: value}}}
	return s.api.Patch(ctx, corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), client.ObjectKeyFromObject(m.claim), patch)
}
