package zfs

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/replank/replank/internal/sandbox/fleet"
	"github.com/replank/replank/internal/sandbox/storage/zfs/host"
)

const (
	adminConfig, agentConfig = "admin.kubeconfig", "agent.kubeconfig"
	// The chart's agents run as this service account.
	agentNamespace, agentAccount = "replank-system", "replank-agent"
	restartPause                 = 500 * time.Millisecond
)

// A machine is a running machine, with its ZFS and its agent.
type machine struct {
	*host.Host
	// agent is nil between two runs.
	agent   *exec.Cmd
	endedAt time.Time
}

// syncMachines starts and stops ZFS hosts and agents, and attaches their disks, to match the fleet.
func (m *model) syncMachines(ctx context.Context) error {
	var errs []error
	for _, listed := range m.Fleet.Machines() {
		errs = append(errs, m.syncMachine(ctx, listed.Serial))
	}
	return errors.Join(errs...)
}

func (m *model) syncMachine(ctx context.Context, serial int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	state, _ := m.Fleet.Machine(serial)
	if m.closed || state.State != fleet.Running || m.record.deleting[serial] || state.Boots < m.record.endedBoots[serial] {
		m.switchOff(serial)
		return nil
	}
	on := m.machines[serial]
	if on == nil {
		h, err := host.Start(ctx, m.path("machines", strconv.Itoa(serial)))
		if err != nil {
			return err
		}
		on = &machine{Host: h}
		m.machines[serial] = on
		link := m.path("nodes", state.NodeName)
		if err := errors.Join(os.RemoveAll(link), os.Symlink(h.Path("/"), link)); err != nil {
			return err
		}
	}
	if err := m.syncDisks(on, state.Disks); err != nil || on.agent != nil || m.nodes.Get("", state.NodeName) == nil {
		return err
	}
	if due := on.endedAt.Add(restartPause); time.Now().Before(due) {
		m.cluster.WakeAt(due)
		return nil
	}
	return m.startAgent(ctx, on, state.NodeName)
}

// syncDisks makes exactly those disks appear on a machine.
func (m *model) syncDisks(on *machine, disks []fleet.Disk) error {
	dir := filepath.Join(on.Root, host.DiskDir)
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		// A person may have put files of their own there, to make pools of.
		_, ours := m.Fleet.Disk(entry.Name())
		if ours && !slices.ContainsFunc(disks, func(d fleet.Disk) bool { return d.ID == entry.Name() }) {
			err = errors.Join(err, os.Remove(filepath.Join(dir, entry.Name())))
		}
	}
	for _, disk := range disks {
		if linkErr := os.Link(m.path("disks", disk.ID), filepath.Join(dir, disk.ID)); !errors.Is(linkErr, os.ErrExist) {
			err = errors.Join(err, linkErr)
		}
	}
	return err
}

func (m *model) startAgent(ctx context.Context, on *machine, node string) error {
	config := agentConfig
	if m.cluster.Client.Get(ctx, client.ObjectKey{Namespace: agentNamespace, Name: agentAccount}, &corev1.ServiceAccount{}) != nil {
		config = adminConfig
	}
	// If the port is taken meanwhile, the agent ends and gets another.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address := listener.Addr().String()
	if err := errors.Join(listener.Close(), os.WriteFile(filepath.Join(on.Root, "agent.metrics"), []byte(address), 0o644)); err != nil {
		return err
	}
	log, err := os.OpenFile(filepath.Join(on.Root, "agent.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	agent := on.Container(m.ctx, m.replank, "agent", "--kubeconfig", m.path(config), "--host-root", on.Root, "--interval", "2s", "--metrics-bind-address", address)
	agent.Env, agent.Stdout, agent.Stderr = append(os.Environ(), "NODE_NAME="+node), log, log
	if err := agent.Start(); err != nil {
		return fmt.Errorf("start the agent of node %s: %w", node, err)
	}
	on.agent = agent
	go func() {
		_ = agent.Wait() // its log says why it ended
		m.mu.Lock()
		defer m.mu.Unlock()
		on.agent, on.endedAt = nil, time.Now()
		m.cluster.Wake()
	}()
	return nil
}

func (on *machine) killAgent() {
	if on != nil && on.agent != nil {
		_ = on.agent.Process.Kill() // it may have ended already
	}
}

func (m *model) killAgent(state fleet.Machine) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.machines[state.Serial].killAgent()
	return nil
}

// switchOff cuts a machine's power. The caller holds mu.
func (m *model) switchOff(serial int) {
	on := m.machines[serial]
	if on == nil {
		return
	}
	// Remove the node's link, because it points into /proc and another process may get the same id.
	links, _ := filepath.Glob(m.path("nodes", "*")) // the pattern is well formed
	for _, link := range links {
		if target, _ := os.Readlink(link); target == on.Path("/") {
			_ = os.Remove(link) // nothing depends on it
		}
	}
	on.killAgent()
	on.Stop()
	delete(m.machines, serial)
}

// Close implements io.Closer.
func (m *model) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.closed = true
	for serial := range m.machines {
		m.switchOff(serial)
	}
	host.Scrap(m.path("machines"))
	return nil
}

// writeKubeconfigs writes an administrator's kubeconfig, and one for the agents that start after the
// chart's ServiceAccount exists.
func (m *model) writeKubeconfigs() (err error) {
	for name, as := range map[string]string{adminConfig: "", agentConfig: "system:serviceaccount:" + agentNamespace + ":" + agentAccount} {
		err = errors.Join(err, clientcmd.WriteToFile(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{"sandbox": {Server: m.REST.Host, CertificateAuthorityData: m.REST.CAData}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"sandbox": {Token: m.REST.BearerToken, Impersonate: as}},
			Contexts:       map[string]*clientcmdapi.Context{"sandbox": {Cluster: "sandbox", AuthInfo: "sandbox"}},
			CurrentContext: "sandbox",
		}, m.path(name)))
	}
	return err
}
