package ceph

import (
	"encoding/json"
	"testing"
)

func TestChartWarningsJoinCephsOwnChecks(t *testing.T) {
	for answer, want := range map[string]struct {
		status string
		checks int
	}{
		`{"status":"HEALTH_OK","checks":{},"mutes":[]}`:                            {"HEALTH_WARN", 3},
		"{\n \"status\": \"HEALTH_ERR\",\n \"checks\": {\n  \"OSD_FULL\": {}\n }}": {"HEALTH_ERR", 4},
		`{"status":"up"}`: {"up", 0},
	} {
		var got struct {
			Status string
			Checks map[string]any
		}
		edited := withChartWarnings([]byte(answer))
		if err := json.Unmarshal(edited, &got); err != nil || got.Status != want.status || len(got.Checks) != want.checks {
			t.Errorf("%s became %s (%v), want %+v", answer, edited, err, want)
		}
	}
}
