// Package ceph gives the sandbox a real Ceph cluster under a model of Rook. Each
// daemon runs while its pod does, and its disk goes with its machine unless it
// is portable. A client writes and reads throughout.
package ceph

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage"
	"github.com/replank/replank/internal/sandbox/storage/ceph/cluster"
	"github.com/replank/replank/internal/sandbox/storage/ceph/rook"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
)

const (
	replicatedPool = "data"
	erasurePool    = "data-ec"
	// copies is the size of both pools.
	copies = 3
)

// Options chooses among the kinds of cluster.
type Options struct {
	// Portable puts OSDs and monitors on disks that outlive their machines.
	Portable bool
	// Erasure adds a pool of two data chunks and one coding chunk.
	Erasure bool
	// Dense gives each node two OSDs.
	Dense bool
	// ODF sets Rook up as OpenShift Data Foundation does.
	ODF bool
}

type model struct {
	*containers
	config storage.Config
	ceph   *cluster.Cluster
	rook   *rook.Operator
	judge  *judge
	client *client
}

// Start is a storage.Factory. It returns once every placement group is clean.
func (o Options) Start(ctx context.Context, config storage.Config) (storage.Model, error) {
	if nodes := len(config.Fleet.Machines()); nodes < copies {
		return nil, fmt.Errorf("the pools keep %d copies, and there are only %d nodes: raise --nodes", copies, nodes)
	}
	ceph, err := cluster.New(filepath.Join(config.Dir, "ceph"), downOutInterval(config))
	if err != nil {
		return nil, err
	}
	m := &model{config: config, ceph: ceph, judge: newJudge(ceph), client: &client{ceph: ceph}}
	if err := m.start(ctx, o); err != nil {
		return nil, errors.Join(err, ceph.Close())
	}
	return m, nil
}

// downOutInterval is how long an OSD may be down before Ceph marks it out.
func downOutInterval(config storage.Config) time.Duration {
	// Without a cloud, nodes are only stopped in place. Their reboots take seconds where real ones take
	// minutes, so Ceph gets less time than any of them, and marks out every OSD that has no noout flag.
	if config.Fleet.Machines()[0].ProviderID == "" {
		return 5 * time.Second
	}
	// The minimum of two minutes keeps Ceph from marking an OSD out while a test is inspecting it.
	return max(config.Scaled(10*time.Minute), 2*time.Minute)
}

func (m *model) start(ctx context.Context, options Options) error {
	kube, err := mirror.Connect(ctx, m.config.REST, func(*runtime.Scheme) {})
	if err != nil {
		return err
	}
	domain := failureDomain(m.config.Fleet.Machines())
	if options.ODF && domain != "zone" {
		domain = "rack"
	}
	m.rook, err = rook.Install(ctx, rook.Config{
		Config: m.config, Kube: kube, Ceph: m.ceph, Portable: options.Portable, Dense: options.Dense, ODF: options.ODF, FailureDomain: domain,
	})
	if err != nil {
		return err
	}
	m.containers = newContainers(m, domain)
	m.config.Fleet.Subscribe(func(fleet.Event) { kube.Wake() })
	go kube.Run(ctx, m.config.Log, func(ctx context.Context) error {
		// Poll, because a daemon's exit causes no event.
		kube.WakeAt(time.Now().Add(time.Second / 4))
		return m.sync(ctx)
	})
	if err := m.rook.Run(ctx); err != nil {
		return err
	}
	if err := until(ctx, "the OSDs to be up", m.osdsUp); err != nil {
		return err
	}
	pools, err := m.createPools(ctx, domain, options.Erasure)
	if err != nil {
		return err
	}
	if err := m.client.start(ctx, pools); err != nil {
		return err
	}
	if err := until(ctx, "Ceph to be healthy", m.healthy); err != nil {
		return err
	}
	return m.judge.start(ctx)
}

func failureDomain(machines []fleet.Machine) string {
	zones := sets.New[string]()
	for _, m := range machines {
		zones.Insert(m.Zone)
	}
	if zones.Len() < copies {
		return "host"
	}
	return "zone"
}

func (m *model) createPools(ctx context.Context, domain string, erasure bool) ([]string, error) {
	pools := []string{replicatedPool}
	commands := []cluster.Command{
		// The manager is given no modules, so that none can talk to the outside.
		{Prefix: "health mute", Code: "MGR_MODULE_ERROR", Sticky: true},
		{Prefix: "osd crush rule create-replicated", Name: replicatedPool, Root: "default", Type: domain},
		{Prefix: "osd pool create", Pool: replicatedPool, PGs: 32, PoolType: "replicated", Rule: replicatedPool},
	}
	if erasure {
		pools = append(pools, erasurePool)
		commands = append(commands,
			cluster.Command{Prefix: "osd erasure-code-profile set", Name: erasurePool, Profile: []string{"k=2", "m=1", "crush-failure-domain=" + domain}},
			cluster.Command{Prefix: "osd pool create", Pool: erasurePool, PGs: 16, PoolType: "erasure", CodeProfile: erasurePool})
	}
	for _, pool := range pools {
		commands = append(commands, cluster.Command{Prefix: "osd pool application enable", Pool: pool, App: "sandbox"})
	}
	return pools, m.ceph.Tell(ctx, commands...)
}

func (m *model) osdsUp(ctx context.Context) error {
	osdMap, err := m.ceph.OSDMap(ctx)
	for _, osd := range osdMap.OSDs {
		if osd.Up == 0 {
			return fmt.Errorf("osd.%d is down", osd.ID)
		}
	}
	return err
}

func (m *model) healthy(ctx context.Context) error {
	pgs, err := m.ceph.PGs(ctx)
	if err != nil {
		return err
	}
	if at := slices.IndexFunc(pgs, func(pg cluster.PG) bool { return !pg.Is("clean") }); at >= 0 {
		return fmt.Errorf("placement group %s is %s", pgs[at].ID, pgs[at].State)
	}
	if health, err := m.ceph.Health(ctx); health != "HEALTH_OK" {
		return errors.Join(err, fmt.Errorf("its health is %q", health))
	}
	if !m.rook.Settled() {
		return errors.New("some of Rook's pods are not Ready")
	}
	return nil
}

// until waits for a check to pass. If ctx ends first, it returns the check's last error.
func until(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextCancel(ctx, time.Second/4, true, func(ctx context.Context) (bool, error) {
		if err := check(ctx); ctx.Err() == nil {
			last = err
		}
		return last == nil && ctx.Err() == nil, nil
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", what, errors.Join(last, err))
	}
	return nil
}

// Owns implements storage.Model.
func (m *model) Owns(pod *corev1.Pod) bool { return pod.Namespace == rook.Namespace }

// Env implements storage.Model.
func (m *model) Env() []string { return []string{"CEPH_CONF=" + m.ceph.Conf()} }

// Close implements io.Closer.
func (m *model) Close() error { return m.ceph.Close() }
