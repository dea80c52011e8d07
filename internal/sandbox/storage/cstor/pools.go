package cstor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage/mirror"
	"github.com/replank/replank/internal/sandbox/storage/rig"
)

const (
	clusterName = "cstor-pools"
	// poolGiB is each pool's size. Each replica uses 1 GiB.
	poolGiB = 100
	// syncPeriod is how often the pods of pools and targets write their statuses.
	syncPeriod = 30 * time.Second
)

type pool struct {
	name    string
	machine fleet.Machine
	// podRunning means that the pool's pod is Ready. up means that the machine with its disks is running
	// too.
	podRunning, up bool
	// noticedAt is when the statuses show a reboot that stopped the pool. Until then they stay as they were.
	noticedAt time.Time
}

func (m *model) poolsUp() []*pool {
	var up []*pool
	for _, name := range slices.Sorted(maps.Keys(m.pools)) {
		if m.pools[name].up {
			up = append(up, m.pools[name])
		}
	}
	return up
}

// reconcilePools does what an administrator's edits to the CStorPoolCluster would cause: it adds a pool
// to each new node, and removes the empty pools of deleted machines.
func (m *model) reconcilePools(ctx context.Context) error {
	var errs []error
	for _, node := range m.Nodes.List() {
		machine, _ := m.Fleet.ByNode(node.Name)
		name := fmt.Sprint(clusterName, "-", machine.Serial)
		if m.pools[name] == nil && machine.State == fleet.Running && !m.noNewPools.Load() {
			errs = append(errs, m.addPool(ctx, &pool{name: name, machine: machine}))
		}
	}
	for _, object := range m.poolObjects.List() {
		if p := m.pools[object.Name]; p != nil && len(m.replicasOn(p.name)) == 0 {
			if machine, _ := m.Fleet.Machine(p.machine.Serial); machine.State == fleet.Deleted {
				errs = append(errs, m.undeploy(ctx, p.name), m.poolObjects.Delete(ctx, object))
			}
		}
	}
	return errors.Join(errs...)
}

func (m *model) addPool(ctx context.Context, p *pool) error {
	host := p.machine.NodeName
	if err := m.deploy(ctx, p.name, host, map[string]string{"app": "cstor-pool", poolPodLabel: p.name}); err != nil {
		return err
	}
	_, err := m.poolObjects.Create(ctx, &poolObject{
		ObjectMeta: named(p.name, map[string]string{clusterLabel: clusterName, corev1.LabelHostname: host}),
		Spec: poolSpec{
			HostName: host, NodeSelector: map[string]string{corev1.LabelHostname: host},
			RaidGroups: []raidGroup{{Devices: []map[string]string{{"blockDeviceName": fmt.Sprint("blockdevice-", p.machine.Serial)}}}},
		},
	})
	if err == nil {
		m.pools[p.name] = p
	}
	return err
}

func (m *model) observePools() {
	for _, p := range m.pools {
		was, running := p.up, m.Running(p.machine.Serial)
		p.podRunning = m.Serving(poolPodLabel, p.name) != nil
		p.up = p.podRunning && running
		if p.up && !was {
			m.restore(p)
		} else if was && !p.up && running {
			m.TakeOffline(p.machine)
		}
	}
}

// restore tells the ledger that a pool is back. A replica that has missed writes counts once it is rebuilt.
func (m *model) restore(p *pool) {
	for _, v := range m.volumes {
		if r := v.replicas[p.name]; r != nil && r.outOfSync {
			m.Drop(v.name, p.name)
		}
	}
	m.Restore(p.machine)
}

// MachineDied implements fleet.Witness.
func (m *model) MachineDied(machine fleet.Machine) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Ledger.MachineDied(machine)
	for _, p := range m.pools {
		if p.machine.Serial == machine.Serial && p.up && machine.InReboot() {
			p.noticedAt = time.Now().Add(m.Scaled(syncPeriod))
		}
	}
}

func (m *model) replicasOn(pool string) []*replicaObject {
	return slices.DeleteFunc(m.replicas.List(), func(r *replicaObject) bool { return r.Labels[poolLabel] != pool })
}

func (m *model) savePools(ctx context.Context) error {
	return mirror.Each(m.poolObjects.List(), func(object *poolObject) error {
		p := m.pools[object.Name]
		if p == nil || !p.podRunning {
			return nil
		}
		replicas := m.replicasOn(p.name)
		status := poolStatus{Phase: "OFFLINE", Provisioned: len(replicas)}
		if p.up {
			status.Phase = "ONLINE"
		}
		status.Healthy = len(slices.DeleteFunc(replicas, func(r *replicaObject) bool { return r.Status.Phase != healthy }))
		gib := func(n int) string { return fmt.Sprint(n, "Gi") }
		c := &status.Capacity
		c.Total, c.Used, c.Free = gib(poolGiB), gib(status.Provisioned), gib(poolGiB-status.Provisioned)
		c.ZFS = map[string]string{"logicalUsed": c.Used}
		return rig.Edit(ctx, m.poolObjects, object, func(o *poolObject) { o.Status = status })
	})
}

// saveBudgets keeps a PodDisruptionBudget for each set of three or more pools that share a volume. The
// budgets overlap, so Kubernetes may refuse to evict the pod of a pool that is in use.
func (m *model) saveBudgets(ctx context.Context) error {
	wanted := map[string][]string{}
	for _, config := range m.configs.List() {
		if pools := slices.Sorted(slices.Values(config.Status.Pools)); len(pools) >= 3 {
			wanted[clusterName+strings.ReplaceAll(strings.Join(pools, ""), clusterName, "")] = pools
		}
	}
	var errs []error
	for _, budget := range m.budgets.List() {
		if wanted[budget.Name] == nil {
			errs = append(errs, m.budgets.Delete(ctx, budget))
		}
		delete(wanted, budget.Name)
	}
	for name, pools := range wanted {
		_, err := m.budgets.Create(ctx, &policyv1.PodDisruptionBudget{ObjectMeta: named(name, nil), Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable: new(intstr.FromInt(1)),
			Selector: &metav1.LabelSelector{
				MatchLabels:      map[string]string{"app": "cstor-pool"},
				MatchExpressions: []metav1.LabelSelectorRequirement{{Key: poolPodLabel, Operator: metav1.LabelSelectorOpIn, Values: pools}},
			},
		}})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
