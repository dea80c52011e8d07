package planner_test

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/provider"
	"github.com/replank/replank/internal/roll/snapshot"
	"github.com/replank/replank/internal/storage"
)

// A world is what a scenario has described, and what has become of it.
type world struct {
	t   *testing.T
	now time.Time

	// objects holds the cluster's objects by "KIND NAME".
	objects map[string]runtime.Object
	pools   []*pool
	systems []*system
	// roll is the last one described.
	roll *v1alpha1.NodeRoll
	// made counts the machines that each zone has had.
	made map[string]int

	attempts map[snapshot.Key]snapshot.Attempt
	stopping []string
}

type pool struct {
	provider.Pool
	// kind is ibm, zonal or regional.
	kind string
	// failure makes reads fail. readAt is when the last one succeeded.
	failure string
	readAt  time.Time
	// These make the cloud's answer false, or true once the machines are removed.
	notFound, listsNothing bool
}

type system struct {
	name string
	storage.Report
	inherited bool
	failure   string
	// unseen means that this process has never had a report.
	unseen bool
}

func newWorld(t *testing.T, texts ...string) *world {
	w := &world{
		t: t, now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC),
		objects: map[string]runtime.Object{}, made: map[string]int{}, attempts: map[snapshot.Key]snapshot.Attempt{},
	}
	w.read(strings.Join(texts, "\n"))
	return w
}

// read executes statements. Each has a verb, the names that it applies to, and attributes.
func (w *world) read(text string) {
	verbs := map[string]func(name string, args []datadriven.CmdArg){
		"pool": w.describePool, "node": w.describeNode, "pod": w.describePod,
		"budget": w.describeBudget, "daemonset": w.describeDaemonSet, "pv": w.describePersistentVolume, "attachment": w.describeAttachment,
		"storage": w.describeStorage, "member": w.describeMember, "volume": w.describeVolume,
		"replicaset": w.describeReplicaSet, "statefulset": w.describeStatefulSet, "job": w.describeJob, "service": w.describeService, "webhook": w.describeWebhook,
		"deployment": w.describeDeployment, "roll": w.describeRoll, "replacement": w.describeReplacement, "remove": w.remove,
		"task": w.describeTask, "command": w.describeCommand,
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		if line == "restart" {
			clear(w.attempts)
			continue
		}
		verb, args, err := datadriven.ParseLine(line)
		if err != nil || verbs[verb] == nil || len(args) == 0 {
			w.t.Fatalf("cannot read %q: %v", line, err)
		}
		for name := range strings.SplitSeq(args[0].Key, ",") {
			verbs[verb](name, args[1:])
		}
	}
}

// attributes maps each attribute name to the function or variable that receives its value. A
// bare name sets a bool, and a bare !name clears a bool or a string.
type attributes map[string]any

func (a attributes) set(t *testing.T, args []datadriven.CmdArg) {
	for _, arg := range args {
		key, negated := strings.CutPrefix(arg.Key, "!")
		value := strings.Join(arg.Vals, ", ")
		var err error
		switch into := a[key].(type) {
		case nil:
			err = errors.New("no such attribute")
		case func():
			into()
		case func(string):
			into(value)
		case *bool:
			*into = !negated
		case *string:
			*into = value
		case *[]string:
			*into = strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == ' ' })
		case *time.Duration:
			*into, err = time.ParseDuration(value)
		case *int, *int32, *int64:
			err = yaml.Unmarshal([]byte(value), into)
		default:
			err = yaml.UnmarshalStrict([]byte("{"+value+"}"), into)
		}
		if err != nil {
			t.Fatalf("%s: %v", arg, err)
		}
	}
}

// object returns the object of that kind and name, which create makes if need be.
func object[T runtime.Object](w *world, kind, name string, create func() T) T {
	key := kind + " " + name
	if w.objects[key] == nil {
		w.objects[key] = create()
	}
	return w.objects[key].(T)
}

// all returns the objects of one type, in order of name.
func all[T runtime.Object](w *world) []T {
	var found []T
	for _, key := range slices.Sorted(maps.Keys(w.objects)) {
		if o, ok := w.objects[key].(T); ok {
			found = append(found, o)
		}
	}
	return found
}

func (w *world) node(name string) *corev1.Node {
	node, _ := w.objects["node "+name].(*corev1.Node)
	return node
}

// snapshotWithoutStorage is the world as a process sees it that storage has not answered yet.
func (w *world) snapshotWithoutStorage() *snapshot.Snapshot {
	s := snapshot.New()
	s.ServerVersion = "v1.34.3"
	for _, o := range w.objects {
		s.Put(o.DeepCopyObject())
	}
	for key, attempt := range w.attempts {
		s.PutAttempt(key, attempt)
	}
	for _, p := range w.pools {
		if p.failure == "" {
			p.readAt = w.now
		}
		answer := p.Pool
		if p.listsNothing {
			answer.Machines = nil
		}
		s.PutPool(p.Name, snapshot.GoalOf(w.roll), answer, p.readAt)
		if p.notFound {
			s.FailPool(p.Name, snapshot.GoalOf(w.roll), &provider.Error{Kind: provider.NotFound, Message: "no such pool"}, w.now)
		}
		if p.failure != "" {
			s.FailPool(p.Name, snapshot.GoalOf(w.roll), errors.New(p.failure), w.now)
		}
	}
	return s
}

// snapshot reads the whole world afresh.
func (w *world) snapshot() *snapshot.Snapshot {
	s := w.snapshotWithoutStorage()
	status := storage.Status{Reports: map[string]storage.Report{}, Failures: map[string]string{}}
	for _, system := range w.systems {
		if !system.unseen {
			status.Reports[system.name] = system.report()
		}
	}
	s.PutStorage(status, w.stopping, w.now)
	// The snapshot keeps the last report of a system that now fails.
	for _, system := range w.systems {
		if system.failure != "" {
			delete(status.Reports, system.name)
			status.Failures[system.name] = system.failure
		}
	}
	s.PutStorage(status, w.stopping, w.now)
	return s
}

func (s *system) report() storage.Report {
	report := s.Report
	report.Members = maps.Clone(s.Members)
	for _, v := range s.Volumes {
		for _, c := range v.Copies {
			if member, known := report.Members[c.Node]; known && c.Fate == storage.Moved {
				member.WorkLeft++
				report.Members[c.Node] = member
			}
		}
	}
	return report
}
