package portworx

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/replank/replank/internal/storage/relocate"
)

// maxReplicas is the highest replication factor.
const maxReplicas = 3

type volume struct {
	ID      string `json:"id"`
	Locator struct {
		Name string `json:"name"`
	} `json:"locator"`
	Spec struct {
		HALevel count `json:"ha_level"`
		// Proxy is set on a volume whose data is on another system.
		Proxy *struct {
			Protocol enum `json:"proxy_protocol"`
		} `json:"proxy_spec"`
		Placement struct {
			Replicas      []placementRule `json:"replica_affinity"`
			ReplicasApart []placementRule `json:"replica_anti_affinity"`
			Volumes       []placementRule `json:"volume_affinity"`
			VolumesApart  []placementRule `json:"volume_anti_affinity"`
		} `json:"placement_strategy"`
	} `json:"spec"`
	Usage  count `json:"usage"`
	Status enum  `json:"status"`
	State  enum  `json:"state"`
	// An aggregated volume has several sets, each with a part of the data.
	Sets []struct {
		Nodes []string `json:"nodes"`
	} `json:"replica_sets"`
	Runtime []struct {
		State setState `json:"runtime_state"`
	} `json:"runtime_state"`
}

// A placementRule is a rule of a VolumePlacementStrategy. Rules are required by default.
type placementRule struct {
	Enforcement enum `json:"enforcement"`
}

// hasRequiredPlacement reports whether a required rule says where the volume's replicas may be.
func (v *volume) hasRequiredPlacement() bool {
	p := v.Spec.Placement
	return slices.ContainsFunc(slices.Concat(p.Replicas, p.ReplicasApart, p.Volumes, p.VolumesApart), func(rule placementRule) bool {
		return rule.Enforcement != "1" && rule.Enforcement != "preferred"
	})
}

type setState struct {
	RuntimeState string
	// Current is a comma-separated list of node ids. Indexes, such as "[2 0]", gives a number to each of
	// those nodes in the same order. ReadSet lists the numbers of the nodes that have all the data.
	Current   string `json:"ReplicaSetCurrMid"`
	Indexes   string `json:"ReplicaSetCurr"`
	ReadSet   string
	Adding    string `json:"ReplNewNodeMid"`
	Returning string `json:"PXReplReAddNodeMid"`
	Removing  string `json:"ReplRemoveMids"`
}

type volumeList []volume

func (l *volumeList) check() error {
	seen := map[string]bool{}
	for _, v := range *l {
		if !isID(v.ID) || seen[v.ID] {
			return errors.New("a volume is listed twice, or has no id")
		}
		seen[v.ID] = true
		if err := v.check(); err != nil && !v.proxied() {
			return fmt.Errorf("volume %s %w", v.ID, err)
		}
	}
	return nil
}

func (v *volume) check() error {
	if v.Spec.HALevel < 1 || v.Status == "" || len(v.Sets) == 0 || len(v.Runtime) != len(v.Sets) {
		return errors.New("lacks its ha_level, status, replica_sets or runtime_state")
	}
	for i, set := range v.Sets {
		if len(set.Nodes) == 0 || v.Runtime[i].State.RuntimeState == "" || slices.ContainsFunc(set.Nodes, func(id string) bool { return !isID(id) }) {
			return fmt.Errorf("lacks the nodes or the state of replica set %d", i)
		}
	}
	return nil
}

func (v *volume) proxied() bool {
	return v.Spec.Proxy != nil && !slices.Contains([]enum{"", "0", "invalid", "PROXY_PROTOCOL_INVALID"}, v.Spec.Proxy.Protocol)
}

func (v *volume) detached() bool { return v.State == "detached" || v.State == "4" }

// addingNode returns the node on which a replica is being added to a set, or "".
func (v *volume) addingNode(set int) string { return v.Runtime[set].State.Adding }

// replicas returns a replica set's replicas. unclear means that the set is not clean and does not show
// which replica is behind. None of them then counts as healthy.
func (v *volume) replicas(set int, up func(id string) bool) (replicas []relocate.Replica, unclear bool) {
	state, adding := v.Runtime[set].State, v.addingNode(set)
	serves := slices.Contains([]enum{"up", "degraded", "2", "4"}, v.Status)
	allHealthy, anyHealthy := true, false
	for _, id := range v.Sets[set].Nodes {
		if id != adding {
			healthy := serves && up(id) && state.hasAllData(id)
			replicas = append(replicas, relocate.Replica{Site: id, Healthy: healthy})
			allHealthy, anyHealthy = allHealthy && healthy, anyHealthy || healthy
		}
	}
	explained := state.RuntimeState == "clean" || (state.RuntimeState == "resync" && anyHealthy && (adding != "" || !allHealthy))
	if !explained {
		for i := range replicas {
			replicas[i].Healthy = false
		}
	}
	if adding != "" {
		replicas = append(replicas, relocate.Replica{Site: adding})
	}
	return replicas, !explained
}

func (s setState) hasAllData(id string) bool {
	at := slices.Index(strings.Split(s.Current, ","), id)
	if at < 0 || slices.Contains(strings.Split(s.Returning+","+s.Removing, ","), id) {
		return false
	}
	if s.ReadSet == "" {
		// A detached volume has no ReadSet.
		return s.RuntimeState == "clean" || s.Adding != ""
	}
	numbers := func(list string) []string { return strings.Fields(strings.Trim(list, "[]")) }
	indexes := numbers(s.Indexes)
	return at < len(indexes) && slices.Contains(numbers(s.ReadSet), indexes[at])
}
