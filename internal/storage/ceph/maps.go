package ceph

import (
	"encoding/json"
	"regexp"
	"slices"
)

// cephMaps is the output of `ceph report`, which returns all the monitors' maps in one call.
type cephMaps struct {
	Health health `json:"health"`
	// Quorum holds the ranks of the monitors that are in quorum.
	Quorum []int `json:"quorum"`
	MonMap struct {
		Mons []struct {
			Rank int    `json:"rank"`
			Name string `json:"name"`
		} `json:"mons"`
	} `json:"monmap"`
	OSDMap   osdMap   `json:"osdmap"`
	Crush    crushMap `json:"crushmap"`
	Metadata []struct {
		ID int `json:"id"`
		// Pod is the pod in which the OSD last started.
		Pod string `json:"pod_name"`
	} `json:"osd_metadata"`
	PoolStats []struct {
		Pool int `json:"poolid"`
		Sum  struct {
			Bytes     int64 `json:"num_bytes"`
			Misplaced int64 `json:"num_objects_misplaced"`
			Degraded  int64 `json:"num_objects_degraded"`
		} `json:"stat_sum"`
	} `json:"pool_stats"`
}

type health struct {
	Status string                 `json:"status"`
	Checks map[string]healthCheck `json:"checks"`
}

type healthCheck struct {
	Summary healthMessage   `json:"summary"`
	Detail  []healthMessage `json:"detail"`
	Muted   bool            `json:"muted"`
}

type healthMessage struct {
	Message string `json:"message"`
}

type osdMap struct {
	Flags         []string   `json:"flags_set"`
	NearFullRatio float64    `json:"nearfull_ratio"`
	Pools         []pool     `json:"pools"`
	OSDs          []osdEntry `json:"osds"`
	Profiles      map[string]struct {
		K string `json:"k"`
	} `json:"erasure_code_profiles"`
	BucketFlags map[string][]string `json:"crush_node_flags"`
	ClassFlags  map[string][]string `json:"device_class_flags"`
}

type pool struct {
	ID      int    `json:"pool"`
	Name    string `json:"pool_name"`
	Size    int    `json:"size"`
	MinSize int    `json:"min_size"`
	Rule    int    `json:"crush_rule"`
	PGs     int    `json:"pg_num"`
	// Profile is empty for a replicated pool.
	Profile string `json:"erasure_code_profile"`
}

type osdEntry struct {
	ID    int      `json:"osd"`
	UUID  string   `json:"uuid"`
	Up    int      `json:"up"`
	In    int      `json:"in"`
	State []string `json:"state"`
	// UpFrom is the epoch in which the OSD last came up.
	UpFrom int `json:"up_from"`
	// Address is written as "10.0.0.1:6801/1234".
	Address string `json:"public_addr"`
}

func parseMaps(data []byte) (*cephMaps, error) {
	m := &cephMaps{}
	if err := decode(data, m); err != nil {
		return nil, err
	}
	switch {
	case m.Health.Status == "" || m.Health.Checks == nil:
		return nil, lacks("health")
	case len(m.Quorum) == 0 || len(m.MonMap.Mons) == 0:
		return nil, lacks("a quorum")
	case m.OSDMap.OSDs == nil || m.OSDMap.Pools == nil:
		return nil, lacks("the OSD map")
	case m.Crush.Buckets == nil || m.Crush.Rules == nil:
		return nil, lacks("the CRUSH map")
	}
	for _, p := range m.OSDMap.Pools {
		if p.Size < p.MinSize || p.MinSize < 1 || p.PGs < 1 {
			return nil, lacks("the sizes of pool " + p.Name)
		} else if m.Crush.rule(p.Rule) == nil {
			return nil, lacks("the CRUSH rule of pool " + p.Name)
		}
	}
	if at := slices.IndexFunc(m.OSDMap.OSDs, func(o osdEntry) bool { return o.UUID == "" }); at >= 0 {
		return nil, lacks("the UUID of " + osdName(m.OSDMap.OSDs[at].ID))
	}
	return m, nil
}

// notANumber matches a bare inf or nan. It also matches whole strings, so that their contents are skipped.
var notANumber = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\b(?:inf|nan)\b`)

// decode parses Ceph's JSON. Some releases print a non-finite float as a bare inf or nan, which is invalid
// JSON, for example for the read balance of an OSD without weight.
func decode(data []byte, into any) error {
	if !json.Valid(data) {
		data = notANumber.ReplaceAllFunc(data, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return []byte("null")
		})
	}
	return json.Unmarshal(data, into)
}
