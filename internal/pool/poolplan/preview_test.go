package poolplan

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
)

func absent(w *world) { w.Declared.Name, w.CloudState.Pool, w.CloudState.Like = "gpu", nil, w.pool }

func needsNewPool(w *world) { w.pool.NeedsNewPool = "another type" }

func TestTheLeastDisruptiveWayIsChosenAndPreviewed(t *testing.T) {
	labels := map[string]string{"team": "a"}
	for _, c := range []struct {
		declared spec
		cloud    func(*world)
		way      v1alpha1.Way
		summary  string
	}{
		{spec{}, nil, "Unchanged", "unchanged"},
		{spec{Size: size(3), Version: "1.34"}, func(w *world) { w.outdate("a patch") }, "Unchanged", "unchanged"},
		{spec{Size: size(3)}, func(w *world) { w.pool.Autoscaled = true }, "Unchanged", "unchanged"},
		{spec{Labels: labels}, nil, "Patch", "relabels 3 nodes, replaces none"},
		{spec{Labels: labels, NodeSelector: map[string]string{"zone": "a"}}, func(w *world) { w.Provider, w.CloudState = "", nil }, "Patch", "relabels 1 node, replaces none"},
		{spec{Image: "new"}, func(w *world) { w.pool.GoalPending = true }, "Patch", "changes what new machines run, replaces none"},
		{spec{Size: size(6)}, nil, "Grow", "adds 3 machines, replaces none"},
		{spec{Size: size(0)}, nil, "Shrink", "removes 3 machines, replaces none"},
		{spec{Image: "new"}, (*world).pending, "Roll", "replaces 3 machines"},
		{spec{Image: "new", Size: size(6), Labels: labels}, (*world).pending, "Roll", "relabels 3 nodes, adds 3 machines, replaces 3 machines"},
		{spec{Outdated: "Roll"}, func(w *world) { w.outdate("a patch") }, "Roll", "replaces 3 machines"},
		{spec{MachineType: "large"}, needsNewPool, "Migrate", "replaces 3 machines by migrating to a new pool"},
		{spec{Size: size(6)}, absent, "Create", "creates pool gpu like workers with 6 machines, replaces none"},
	} {
		t.Run(c.summary, func(t *testing.T) {
			w := newWorld(t, c.declared)
			if c.cloud != nil {
				c.cloud(w)
			}
			got := Decide(w.Facts).Preview
			rolls := c.way == v1alpha1.WayShrink || c.way == v1alpha1.WayRoll || c.way == v1alpha1.WayMigrate
			if got.Way != c.way || got.Summary != c.summary || got.Invalid != nil || got.Waiting != nil || (got.Roll != nil) != rolls {
				t.Errorf("%+v, want %s", got, c.way)
			}
		})
	}
}

func TestAnInvalidRequestStallsAndChangesNothing(t *testing.T) {
	for _, c := range []struct {
		declared        spec
		cloud           func(*world)
		reason, message string
	}{
		{spec{Provider: "eks"}, nil, "WrongProvider", "this cluster's is ibm"},
		{spec{}, func(w *world) { w.Provider = "" }, "NoCloud", "supported cloud"},
		{spec{Version: "1.35"}, nil, "VersionSkew", "newer than"},
		{spec{Version: "v1.30.2"}, nil, "VersionSkew", "3 minor versions behind"},
		{spec{Size: size(6)}, func(w *world) { w.pool.Configured.Version = "1.29" }, "VersionSkew", "1.29"},
		{spec{MaxPrice: "0.1"}, nil, "InvalidSpec", "on demand"},
		{spec{Size: size(4)}, nil, "InvalidSize", "each of its 3 zones"},
		{spec{Size: size(6), Autoscaled: true}, nil, "InvalidSpec", "not both"},
		{spec{Size: size(6)}, func(w *world) { w.pool.Autoscaled = true }, "Autoscaled", "would undo"},
		{spec{Capacity: "Spot"}, func(w *world) { w.pool.Unsupported = "no spot here" }, "Unsupported", "no spot here"},
		{spec{Version: "latest"}, func(w *world) { w.CloudState.GoalError = "not a version" }, "InvalidGoal", "not a version"},
		{spec{Taints: []v1alpha1.Taint{{Key: "k8s.io/a", Effect: "NoSchedule"}}}, nil, "InvalidSpec", "reserved"},
		{spec{Policy: v1alpha1.RollPolicy{Windows: []v1alpha1.Window{{Start: "01:00", End: "02:00", TimeZone: "Mars/Base"}}}}, nil, "InvalidSpec", "Mars/Base"},
		{spec{NodeSelector: map[string]string{"a": "b"}, Size: size(3)}, nil, "InvalidSpec", "only labels, taints and reboots"},
		{spec{}, absent, "PoolNotFound", "This cluster has: workers"},
		{spec{Size: size(0)}, absent, "InvalidSize", "needs a machine"},
		{spec{Like: "wokers"}, func(w *world) { w.CloudState.Pool = nil }, "PoolNotFound", `"wokers"`},
		{spec{Size: size(3)}, func(w *world) { w.CloudState.Pool, w.CloudState.Names = nil, MigrationNames("ibm", "workers")[:2] }, "AmbiguousPool", "several"},
	} {
		t.Run(c.reason+" "+c.message, func(t *testing.T) {
			c.declared.Labels, c.declared.DeletionPolicy = map[string]string{"team": "a"}, v1alpha1.PoolDelete
			w := newWorld(t, c.declared)
			if c.cloud != nil {
				c.cloud(w)
			}
			if got := Decide(w.Facts).Preview; got.Invalid == nil || !strings.Contains(got.Summary, c.message) {
				t.Errorf("%+v, want it to say %q", got, c.message)
			}
			if w.want(c.reason + "!"); w.Nodes[0].Labels["team"] != "" || len(w.Declared.Finalizers) > 0 {
				t.Errorf("a node has %v, and the object %v", w.Nodes[0].Labels, w.Declared.Finalizers)
			}
		})
	}
}

func TestAnExportIsUnchanged(t *testing.T) {
	for _, name := range []string{"workers", "My_Group (prod)", strings.Repeat("a", 100)} {
		w := newWorld(t, spec{})
		w.outdate("a patch")
		w.pool.Name = name
		w.Declared = new(Export(*w.pool))
		if got := Decide(w.Facts).Preview; got.Summary != "unchanged" || got.Pool != name || len(validation.IsDNS1123Label(w.Declared.Name)) > 0 {
			t.Errorf("%q is exported as %q, with the preview %+v", name, w.Declared.Name, got)
		}
	}
}

// A change to these would have an upgraded replank lose pools that it migrated.
func TestMigrationNamesAreStableAndValidOnEveryCloud(t *testing.T) {
	if got := MigrationNames("ibm", "workers")[0] + " " + MigrationNames("aks", "workers")[0]; got != "workers-a896 workersa896" {
		t.Errorf("the first names are %s", got)
	}
	for _, declared := range []string{"workers", "1", "win", "My_Group.us-east1", strings.Repeat("a-", 100)} {
		for cloud, rule := range map[string]string{"aks": `^[a-z][a-z0-9]{0,11}$`, "gke": `^[a-z][-a-z0-9]{0,29}[a-z0-9]$`} {
			names := MigrationNames(cloud, declared)
			if slices.ContainsFunc(names, func(name string) bool { return !regexp.MustCompile(rule).MatchString(name) }) {
				t.Errorf("on %s, %s is followed by %v", cloud, declared, names)
			}
		}
	}
}

func TestGrowthFillsTheEmptiestZoneAndRaisesTheCapFirst(t *testing.T) {
	zones := &provider.Pool{Groups: []provider.Group{{Zone: "a", Size: 3}, {Zone: "b", Size: 1}, {Zone: "c", Size: 2}}}
	capped := &provider.Pool{Groups: []provider.Group{{Size: 3}}, Settings: []provider.Setting{{Name: provider.MaxSize, Value: "4"}}}
	for _, c := range []struct {
		pool *provider.Pool
		size int
		want v1alpha1.PoolCall
	}{
		{zones, 7, v1alpha1.PoolCall{Kind: "Resize", Zone: "b", From: 1, To: 2}},
		{zones, 12, v1alpha1.PoolCall{Kind: "Resize", Zone: "a", From: 3, To: 4}},
		{capped, 4, v1alpha1.PoolCall{Kind: "Resize", From: 3, To: 4}},
		{capped, 5, v1alpha1.PoolCall{Kind: "RaiseMaxSize", From: 4, To: 5}},
	} {
		if got := nextGrowthCall(c.pool, c.size); got != c.want {
			t.Errorf("to %d: %+v, want %+v", c.size, got, c.want)
		}
	}
}

func TestPreviewOfAStalledPoolShowsOnlyWhatWouldBeDone(t *testing.T) {
	w := rolling(t)
	w.abortByHand()
	w.want("RollAborted!")
	w.edit(func(s *spec) { s.Labels = map[string]string{"team": "a"} })
	got := Decide(w.Facts).Preview
	if got.Invalid != nil || got.Stalled == nil || got.Roll != nil || got.Replaced != 0 || got.Summary != "relabels 3 nodes, replaces none, and is then stalled" {
		t.Errorf("%+v", got)
	}
	if w.want("RollAborted!"); w.Nodes[0].Labels["team"] != "a" {
		t.Errorf("a node has %v", w.Nodes[0].Labels)
	}
}

func TestNodesThatLackOnlyDerivedLabelsCostNothingAndAreCounted(t *testing.T) {
	w := newWorld(t, spec{})
	w.want("Unchanged")
	if got := Decide(w.Facts).Preview; got.Unlabelled != 0 {
		t.Errorf("%+v", got)
	}
	w.resize(1)
	if got := Decide(w.Facts).Preview; got.Summary != "unchanged" || got.Unlabelled != 3 {
		t.Errorf("%+v", got)
	}
}
