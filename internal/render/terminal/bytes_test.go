package terminal

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/client/rollclient"
	"github.com/replank/replank/internal/roll/forecast"
	"github.com/replank/replank/internal/roll/reason"
)

func TestRecordHasBytesLeftTheRateAndTheTimeLeft(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	r := &v1alpha1.NodeReplacement{Status: v1alpha1.NodeReplacementStatus{
		Phase: v1alpha1.Copying, Wait: &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: reason.CopyingData}},
		Storage: []v1alpha1.StorageStatus{{Copying: &v1alpha1.CopyProgress{Since: metav1.NewMicroTime(now.Add(-10 * time.Second)), Bytes: 3000, BytesLeft: 2000}}},
	}}
	record := RecordOf(rollclient.View{Roll: &v1alpha1.NodeRoll{}, Replacements: []*v1alpha1.NodeReplacement{r, {}}}, now)
	data, err := json.Marshal(record)
	if want := `"copying":{"bytesLeft":2000,"bytesPerSecond":100,"secondsLeft":20}`; err != nil || !strings.Contains(string(data), want) || strings.Count(string(data), `"copying"`) != 1 {
		t.Errorf("want %s once in %s: %v", want, data, err)
	}
}

func TestRowShowsBytesLeftTheRateAndTheTimeLeft(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	copying := func(ago time.Duration, bytes, left int64) v1alpha1.StorageStatus {
		return v1alpha1.StorageStatus{Copying: &v1alpha1.CopyProgress{Since: metav1.NewMicroTime(now.Add(-ago)), Bytes: bytes, BytesLeft: left}}
	}
	for want, systems := range map[string][]v1alpha1.StorageStatus{
		"moving":                {{}},
		"moving (60 GiB left)":  {copying(time.Minute, 60<<30, 60<<30)},
		"moving (2.0 GiB left)": {copying(-time.Minute, 3<<30, 2<<30)},
		"moving (1.0 TiB left)": {copying(time.Minute, 1<<40+100, 1<<40)},
		"moving (30 GiB left at 51 MiB/s, about 10 minutes)": {copying(10*time.Minute, 60<<30, 30<<30)},
		"moving (33 GiB left at 53 MiB/s, about 30 minutes)": {copying(10*time.Minute, 60<<30, 30<<30), copying(10*time.Minute, 4<<30, 3<<30)},
	} {
		r := &v1alpha1.NodeReplacement{Status: v1alpha1.NodeReplacementStatus{
			Phase: v1alpha1.Copying, Storage: systems, Wait: &v1alpha1.Wait{Explanation: v1alpha1.Explanation{Reason: reason.CopyingData, Message: "moving"}},
		}}
		if got := replacementRow(r, &v1alpha1.NodeRoll{}, strings.TrimSpace, now).message; got != want {
			t.Errorf("the row says %q, want %q", got, want)
		}
	}
}

func TestPlanShowsTheBytesToCopy(t *testing.T) {
	plan := forecast.Plan{Pools: []forecast.Pool{{Name: "workers", Targets: []forecast.Target{{Node: "a", Round: 1, Bytes: 100 << 30}, {Node: "b", Round: 2, Bytes: 20 << 30}}}}}
	if page := Plan(plan, Style{}); !strings.Contains(page, "about 120 GiB to copy") {
		t.Errorf("the plan lacks the bytes:\n%s", page)
	}
}
