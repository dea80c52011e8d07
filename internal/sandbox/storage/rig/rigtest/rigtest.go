// Package rigtest runs a storage model on a real control plane, and lets the test create and delete
// machines.
package rigtest

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/binaries"
	"github.com/replank/replank/internal/sandbox/controlplane"
	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/kubelet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/manifest"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
	"github.com/replank/replank/internal/sandbox/workload"
	"github.com/replank/replank/test/harness"
	"github.com/replank/replank/test/prereq"
)

// Bed starts with nodes n1, n2 and n3, in zones a, b and c. Long timers are
// sixty times shorter.
type Bed struct {
	*testing.T
	Client client.Client
	Fleet  *fleet.Fleet
	Model  storage.Model
}

// Start installs some samples of upstream CRDs, and then the model.
func Start(t *testing.T, start storage.Factory, samples ...string) Bed {
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	b := Bed{T: t, Fleet: fleet.New(fleet.Options{Boot: time.Second})}
	t.Cleanup(b.Fleet.Close)
	var crds []string
	for _, name := range samples {
		text, err := os.ReadFile(prereq.Sample(t, name))
		b.OK(err)
		crds = append(crds, string(text))
	}
	ctx, log := t.Context(), slog.New(slog.NewTextHandler(os.Stderr, nil))
	bin, err := binaries.UserSources(io.Discard).Ensure(ctx)
	b.OK(err)
	authority, err := controlplane.NewAuthority()
	b.OK(err)
	t.Chdir(t.TempDir())
	plane, err := controlplane.Start(ctx, controlplane.Config{Bin: bin, Authority: authority, TimeScale: 1, PodNetwork: true, Failed: func(error) {}})
	b.OK(err)
	t.Cleanup(plane.Stop)

	template := fleet.Template{Version: "1.34.3"}
	b.OK(b.Fleet.CreatePool(fleet.Pool{
		Name: "workers", Zones: []string{"a", "b", "c"}, Template: template,
		Identify: func(m fleet.Machine) fleet.Identity {
			return fleet.Identity{ID: fmt.Sprint(m.Serial), NodeName: fmt.Sprint("n", m.Slot)}
		},
	}))
	b.OK(b.Fleet.Seed("workers", 3, template))
	clientset, err := kubernetes.NewForConfig(plane.REST)
	b.OK(err)
	kubelets, err := kubelet.Start(ctx, kubelet.Config{
		Client: clientset, Informers: informers.NewSharedInformerFactory(clientset, 0), Fleet: b.Fleet, Log: log, TLS: authority.MutualTLS(),
	})
	b.OK(err)
	b.OK(kubelets.CatchUp(ctx))
	b.OK(workload.AwaitNodes(ctx, clientset, 3))
	cluster, err := mirror.Connect(ctx, plane.REST, func(*runtime.Scheme) {})
	b.OK(err)
	b.Client = cluster.Client
	b.OK(manifest.Install(ctx, b.Client, []byte(strings.Join(crds, "\n---\n"))))
	b.Model, err = start(ctx, storage.Config{REST: plane.REST, Fleet: b.Fleet, TimeScale: 60, Log: log})
	b.OK(err)
	b.Fleet.AddWitness(b.Model)
	return b
}

// OK fails the test on an error.
func (b Bed) OK(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// Await waits for a condition.
func (b Bed) Await(what string, done func() bool) {
	b.Helper()
	harness.Eventually(b, what, func(context.Context) (bool, error) { return done(), nil })
}

// Grow adds a machine, and returns its node's name.
func (b Bed) Grow(zone string) string {
	b.Helper()
	m, err := b.Fleet.Create(fleet.Request{Pool: "workers", Zone: zone})
	b.OK(err)
	return m.NodeName
}

// Delete deletes the machines of some nodes, without draining them or asking storage.
func (b Bed) Delete(nodes ...string) {
	b.Helper()
	for _, name := range nodes {
		m, _ := b.Fleet.ByNode(name)
		b.OK(b.Fleet.Delete(m.Serial))
	}
}

// Reboot reboots the machines of some nodes, without draining them or asking storage. They are back in a second.
func (b Bed) Reboot(nodes ...string) {
	b.Helper()
	for _, name := range nodes {
		m, _ := b.Fleet.ByNode(name)
		b.OK(b.Fleet.Reboot(m.Serial, fleet.Requester{Kind: fleet.ByCommand, Roll: "test"}))
	}
}

// WantTripped checks which of the model's checks have failed, with "residue" as one.
func (b Bed) WantTripped(want ...string) {
	b.Helper()
	findings, err := b.Model.Findings(b.Context())
	b.OK(err)
	var got []string
	for _, check := range findings.Checks {
		if len(check.Violations) > 0 {
			got = append(got, check.Name)
		}
	}
	if len(findings.Residue) > 0 {
		got = append(got, "residue")
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		b.Errorf("tripped %q, want %q: %+v", got, want, findings)
	}
}
