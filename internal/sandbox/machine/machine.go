package machine

import (
	_ "embed"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/replank/replank/internal/sandbox/child"
)

//go:embed boot.sh
var bootScript string

const systemPath = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// UninitializedTaint is on a new Node until its cloud removes it.
const UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"

// A Node describes a machine that runs a kubelet.
type Node struct {
	// Serial is unique in the rack. Name and Address are unique among the machines that run.
	Serial  int
	Name    string
	Address netip.Addr
	// Labels and Taints are what the kubelet registers with, as its flags take them.
	Labels, Taints []string
	// Files are put on the new disk, by their paths from the root.
	Files map[string][]byte
	// Reboot is called whenever a program on the machine runs /sbin/reboot, which by itself does nothing.
	Reboot func()
}

// A Machine has a disk, and may have power.
type Machine struct {
	rack       *Rack
	name, role string
	env        []string
	disk       string
	// address is zero for a machine that is not linked to the router.
	address netip.Addr
	// initctl is the pipe that a node's /sbin/reboot writes to.
	initctl *os.File

	// cmd and init are those of the last boot. The rack's mutex guards them.
	cmd  *exec.Cmd
	init *child.Process
}

// AddNode makes a machine that is still off.
func (r *Rack) AddNode(node Node) (*Machine, error) {
	pods, err := podSubnet(node.Address)
	if err != nil {
		return nil, err
	}
	m, err := r.add(fmt.Sprint("machine-", node.Serial), "node",
		"NODE_NAME="+node.Name, "ADDRESS="+node.Address.String(), "ROUTER="+Router().String(), "POD_SUBNET="+pods.String(),
		"LABELS="+strings.Join(node.Labels, ","), "TAINTS="+strings.Join(node.Taints, ","), "IMAGES="+r.imageStore())
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	m.address = node.Address
	r.mu.Unlock()
	for path, content := range node.Files {
		err = errors.Join(err, m.writeFile(path, content, 0o600))
	}
	return m, errors.Join(err, m.offerReboot(node.Reboot))
}

// PowerOn boots the machine, and returns without waiting for its programs.
func (m *Machine) PowerOn() error {
	r := m.rack
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return errors.New("the sandbox is going down")
	}
	log, err := os.OpenFile(m.log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	// The machine waits until it is in its cgroups, which then become the root of its cgroup namespace.
	m.cmd = exec.Command("sh", "-c", `read -r _ && exec unshare --cgroup sh -euc "$1" </dev/null`, "sh", bootScript)
	m.cmd.Dir, m.cmd.Stdout, m.cmd.Stderr, m.cmd.SysProcAttr = m.disk, log, log, inNewNamespaces()
	m.cmd.Env = append([]string{systemPath, "ROOT=" + r.config.Root, "BIN=" + r.config.Bin, "MACHINE=" + m.name, "ROLE=" + m.role}, m.env...)
	proceed, err := m.cmd.StdinPipe()
	if err != nil {
		return err
	}
	defer proceed.Close()
	if m.init, err = child.Start(m.cmd); err != nil {
		return fmt.Errorf("boot %s: %w", m.name, err)
	}
	if err := r.footprint.joinCgroups(m.name, m.init.Pid); err != nil {
		return fmt.Errorf("give %s its cgroups: %w", m.name, err)
	}
	if m.address.IsValid() {
		if err := r.link(m); err != nil {
			return fmt.Errorf("link %s to the router: %w", m.name, err)
		}
	}
	_, err = fmt.Fprintln(proceed)
	return err
}

// PowerOff kills the machine's first process. The kernel then kills all the others, and releases the
// machine's mounts and links.
func (m *Machine) PowerOff() {
	if init := m.lastBoot(); init != nil {
		init.Stop()
	}
}

// lastBoot returns the first process of the last boot, or nil if there has been none.
func (m *Machine) lastBoot() *child.Process {
	m.rack.mu.Lock()
	defer m.rack.mu.Unlock()
	return m.init
}

// Destroy cuts the power, and destroys the disk.
func (m *Machine) Destroy() error {
	m.PowerOff()
	return errors.Join(m.initctl.Close(), m.rack.footprint.removeCgroups(m.name), os.RemoveAll(m.disk))
}

// Var returns where a path under the machine's /var is on this machine.
func (m *Machine) Var(path string) string { return filepath.Join(m.disk, "var", path) }

// file returns where to put any other file of the machine, while it is off.
func (m *Machine) file(path string) string { return filepath.Join(m.disk, "upper", path) }

func (m *Machine) writeFile(path string, content []byte, mode os.FileMode) error {
	return errors.Join(os.MkdirAll(filepath.Dir(m.file(path)), 0o755), os.WriteFile(m.file(path), content, mode))
}

func (m *Machine) log() string { return filepath.Join(m.rack.config.Logs, m.name+".log") }
