package mayastor

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// The models of the REST API, cut down.
type (
	nodeJSON struct {
		ID   string `json:"id"`
		Spec struct {
			Cordon map[string]map[string][]string `json:"cordondrainstate,omitempty"`
		} `json:"spec"`
		State struct {
			Status string `json:"status"`
		} `json:"state"`
	}
	poolJSON struct {
		ID    string            `json:"id"`
		Spec  map[string]string `json:"spec"`
		State *poolStateJSON    `json:"state,omitempty"`
	}
	poolStateJSON struct {
		Node     string `json:"node"`
		Status   string `json:"status"`
		Capacity int64  `json:"capacity"`
		Used     int64  `json:"used"`
	}
	pageJSON struct {
		Entries []volumeJSON `json:"entries"`
		Next    int          `json:"next_token,omitempty"`
	}
	volumeJSON struct {
		Spec struct {
			UUID   string          `json:"uuid"`
			Status string          `json:"status"`
			Size   int64           `json:"size"`
			Count  int             `json:"num_replicas"`
			Policy map[string]bool `json:"policy"`
			Target *targetJSON     `json:"target,omitempty"`
		} `json:"spec"`
		State struct {
			Status   string                 `json:"status"`
			Replicas map[string]replicaJSON `json:"replica_topology"`
		} `json:"state"`
	}
	targetJSON struct {
		Node      string              `json:"node"`
		Frontends []map[string]string `json:"frontend_nodes,omitempty"`
	}
	replicaJSON struct {
		Node  string `json:"node"`
		Pool  string `json:"pool"`
		State string `json:"state"`
		Child string `json:"child-status,omitempty"`
	}
)

func (m *model) listNodes(*http.Request) (any, error) {
	nodes := []nodeJSON{}
	for _, n := range m.nodes {
		nodes = append(nodes, m.describeNode(n))
	}
	return nodes, nil
}

func (m *model) describeNode(n *node) nodeJSON {
	out := nodeJSON{ID: n.name}
	if out.State.Status = "Offline"; n.online {
		out.State.Status = online
	}
	state, labels := "cordonedstate", map[string][]string{"cordonlabels": n.cordons}
	if len(n.drains) > 0 {
		state, labels["drainlabels"] = "drainedstate", n.drains
		if slices.ContainsFunc(m.volumes, func(v *volume) bool { return v.target != nil && v.target.node == n }) {
			state = "drainingstate"
		}
	}
	if n.cordoned() {
		out.Spec.Cordon = map[string]map[string][]string{state: labels}
	}
	return out
}

func (m *model) listPools(*http.Request) (any, error) {
	pools := []poolJSON{}
	for _, p := range m.pools {
		out := poolJSON{ID: p.id, Spec: map[string]string{"id": p.id, "node": p.node.name, "status": "Created"}}
		if p.up {
			out.State = &poolStateJSON{Node: p.node.name, Status: online, Capacity: poolSize, Used: m.used(p)}
		}
		pools = append(pools, out)
	}
	return pools, nil
}

func (m *model) listVolumes(r *http.Request) (any, error) {
	limit, err := strconv.ParseUint(r.URL.Query().Get("max_entries"), 10, 31)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "max_entries is required")
	}
	from, err := strconv.ParseUint(cmp.Or(r.URL.Query().Get("starting_token"), "0"), 10, 31)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "starting_token is no offset")
	}
	page := pageJSON{Entries: []volumeJSON{}}
	for i := int(from); i < len(m.volumes); i++ {
		if limit > 0 && len(page.Entries) == int(limit) {
			page.Next = i
			break
		}
		page.Entries = append(page.Entries, describeVolume(m.volumes[i]))
	}
	return page, nil
}

func describeVolume(v *volume) (out volumeJSON) {
	spec := &out.Spec
	spec.UUID, spec.Status, spec.Size, spec.Count, spec.Policy = v.uuid, "Created", v.size, v.count, map[string]bool{"self_heal": true}
	if t := v.target; t != nil {
		if spec.Target = (&targetJSON{Node: t.node.name}); t.frontend != "" {
			spec.Target.Frontends = []map[string]string{{"name": t.frontend}}
		}
	}
	out.State.Status, out.State.Replicas = v.status(), map[string]replicaJSON{}
	for _, r := range v.replicas {
		replica := replicaJSON{Node: r.pool.node.name, Pool: r.pool.id, State: "Unknown"}
		if r.pool.up {
			replica.State = online
		}
		if v.target != nil && v.target.node.online {
			if replica.Child = r.child; r.child == faulted && time.Now().Before(r.pool.noticedAt) {
				replica.Child = online
			}
		}
		out.State.Replicas[r.uuid] = replica
	}
	return out
}
