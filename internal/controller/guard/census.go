package guard

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/replank/replank/internal/storage"
)

// A census says which nodes hold replicas, by one read of storage.
type census struct {
	// holders are the nodes with a replica, and candidates those that could be given one.
	holders, candidates sets.Set[string]
	// stopped are the members whose storage daemons are not in service.
	stopped sets.Set[string]
	// moving means that a system is building replicas, so that a candidate may hold one by the next read.
	moving bool
	// failure is why some system gave no answer.
	failure error
	// answeredAt is when all systems last answered. It is zero if they are not known to have.
	answeredAt time.Time
}

func takeCensus(status storage.Status) census {
	c := census{holders: sets.New[string](), candidates: sets.New[string](), stopped: sets.New[string]()}
	for _, name := range slices.Sorted(maps.Keys(status.Failures)) {
		c.failure = errors.Join(c.failure, fmt.Errorf("%s: %s", name, status.Failures[name]))
	}
	for _, report := range status.Reports {
		// The tools that drain a control plane look after its datastore themselves.
		if !report.ControlPlane {
			c.add(report)
		}
	}
	return c
}

func (c *census) add(report storage.Report) {
	replicated := false
	for _, v := range report.Volumes {
		if v.Local {
			continue
		}
		healthy := 0
		for _, replica := range v.Copies {
			if replica.Healthy {
				healthy++
			}
			if replica.Fate != storage.Stranded || !report.Members[replica.Node].ObserveOnly {
				replicated = true
				c.holders.Insert(replica.Node)
			}
		}
		c.moving = c.moving || (healthy > 0 && (healthy != v.Want || len(v.Copies) != v.Want))
	}
	for name, member := range report.Members {
		if replicated && member.Accepts {
			c.candidates.Insert(name)
		}
		if replicated && !member.Ready {
			c.stopped.Insert(name)
		}
	}
}

// guards reports whether a node's drains are to be held. busy means that a roll or a hold may be moving replicas.
func (c *census) guards(node *corev1.Node, busy bool) bool {
	switch {
	case c.holders.Has(node.Name), (busy || c.moving) && c.candidates.Has(node.Name):
		return true
	case c.failure != nil:
		// Unknown means wait: what was known stands, and a node that has joined since may have got replicas.
		return guarded(node) || node.CreationTimestamp.After(c.answeredAt)
	}
	// Some systems list no replica on a node whose daemons are down.
	return guarded(node) && c.stopped.Has(node.Name) && c.moving
}
