package ceph

import (
	"slices"
	"strings"
)

const (
	hostType = "host"
	osdType  = "osd"
	// weightUnit is a weight of 1.0 in CRUSH's fixed-point format.
	weightUnit = 0x10000
)

type crushMap struct {
	// Types is ordered from the OSD up to the root.
	Types   []bucketType `json:"types"`
	Buckets []bucket     `json:"buckets"`
	Rules   []rule       `json:"rules"`
	// WeightSets are what the balancer's mode crush-compat uses in place of the buckets' weights.
	WeightSets map[string]any `json:"choose_args"`
}

type bucketType struct {
	Name string `json:"name"`
}

// A bucket has a negative id. Its items are buckets and OSDs.
type bucket struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Type  string `json:"type_name"`
	Items []item `json:"items"`
}

type item struct {
	ID     int   `json:"id"`
	Weight int64 `json:"weight"`
}

type rule struct {
	ID    int    `json:"rule_id"`
	Steps []step `json:"steps"`
}

type step struct {
	Op   string `json:"op"`
	Item int    `json:"item"`
	Num  int    `json:"num"`
	Type string `json:"type"`
}

// shadow reports whether the bucket is one of Ceph's per-device-class copies of a real bucket.
func (b *bucket) shadow() bool { return strings.Contains(b.Name, "~") }

func (m *crushMap) rule(id int) *rule {
	if at := slices.IndexFunc(m.Rules, func(r rule) bool { return r.ID == id }); at >= 0 {
		return &m.Rules[at]
	}
	return nil
}

func (m *crushMap) level(typeName string) int {
	return max(slices.Index(m.Types, bucketType{Name: typeName}), 0)
}

// failureDomain returns the lowest bucket type across which a rule spreads a placement group's replicas. A
// step that chooses a single bucket spreads nothing, and counts only if no other step spreads or if the
// rule has several takes.
func (m *crushMap) failureDomain(r *rule) string {
	var spread, single []string
	takes := 0
	for _, s := range r.Steps {
		switch {
		case s.Op == "take":
			takes++
		case !strings.HasPrefix(s.Op, "choose"):
		case s.Num == 1:
			single = append(single, s.Type)
		default:
			spread = append(spread, s.Type)
		}
	}
	// Separate takes are independent, so they may choose within the same larger bucket.
	if takes > 1 || len(spread) == 0 {
		spread = append(spread, single...)
	}
	if len(spread) == 0 {
		return osdType
	}
	return slices.MinFunc(spread, func(a, b string) int { return m.level(a) - m.level(b) })
}

// A tree is an index of a crushMap.
type tree struct {
	buckets map[int]*bucket
	// parents and weights leave out shadow buckets.
	parents map[int]*bucket
	weights map[int]int64
}

func newTree(m *crushMap) tree {
	t := tree{buckets: map[int]*bucket{}, parents: map[int]*bucket{}, weights: map[int]int64{}}
	for i := range m.Buckets {
		b := &m.Buckets[i]
		t.buckets[b.ID] = b
		for _, item := range b.Items {
			if !b.shadow() {
				// An OSD that is under two hosts receives no data only if its weight is 0 in both.
				t.parents[item.ID], t.weights[item.ID] = b, max(t.weights[item.ID], item.Weight)
			}
		}
	}
	return t
}

// location returns the buckets above an OSD, by type.
func (t tree) location(id int) map[string]string {
	location := map[string]string{osdType: osdName(id)}
	// The step limit prevents an endless loop if the map has a cycle.
	for b, steps := t.parents[id], 0; b != nil && steps < len(t.buckets); b, steps = t.parents[b.ID], steps+1 {
		location[b.Type] = b.Name
	}
	return location
}

// reachableOSDs returns the OSDs that a rule can choose.
func (t tree) reachableOSDs(r *rule) []int {
	var osds []int
	seen := map[int]bool{}
	var walk func(id int)
	walk = func(id int) {
		if seen[id] {
			return
		}
		if seen[id] = true; id >= 0 {
			osds = append(osds, id)
		} else if b := t.buckets[id]; b != nil {
			for _, item := range b.Items {
				walk(item.ID)
			}
		}
	}
	for _, s := range r.Steps {
		if s.Op == "take" {
			walk(s.Item)
		}
	}
	return osds
}

// crushName converts a Kubernetes name or label value to the form that Rook uses in CRUSH.
func crushName(name string) string { return strings.ReplaceAll(name, ".", "-") }
