// Package machine runs the machines of real kubelets. Each is a Debian root folder with a disk, cgroups and
// namespaces of its own. They share a network that has no route out. All of it needs Linux and root.
package machine

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/replank/replank/internal/sandbox/debian"
)

// settings becomes each machine's /etc/sandbox.
//
//go:embed etc
var settings embed.FS

// Root describes the operating system of every machine.
func Root() debian.Root {
	return debian.Root{
		Name: "node", Suite: "bookworm",
		Packages: []string{
			"containerd", "runc", "containernetworking-plugins", "tini", "iptables", "iproute2", "mount", "busybox-static",
			"etcd-server", "etcd-client",
		},
	}
}

// Config says what the machines are made of.
type Config struct {
	// Dir gets a folder for the disks, and Logs a log for each machine.
	Dir, Logs string
	// Root is the folder of Root. Bin has the programs kubelet and kube-proxy.
	Root, Bin string
	// Kubeconfig reaches the API server through the router. Authority signs the certificate with which
	// the API server calls a kubelet.
	Kubeconfig, Authority []byte
	// Images and Archives are what each machine has in its image store, beside ShellImage and
	// UpgradeImage. No image can be pulled.
	Images   []Image
	Archives []string
	// Etcd adds EtcdImage.
	Etcd bool
}

// A Rack holds the machines of one sandbox, and their router.
type Rack struct {
	config    Config
	footprint footprint
	janitor   *janitor
	router    *Machine

	mu       sync.Mutex
	machines []*Machine
	links    int
	closed   bool
}

// Start returns a rack that has only its router.
func Start(ctx context.Context, config Config) (_ *Rack, err error) {
	if err := Sweep(ctx, config.Dir); err != nil {
		return nil, err
	}
	r := &Rack{config: config}
	if r.footprint, err = newFootprint(config.Dir); err != nil {
		return nil, err
	}
	if r.janitor, err = startJanitor(r.footprint); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Close())
		}
	}()
	if err := r.footprint.create(); err != nil {
		return nil, err
	}
	if err := r.startRouter(); err != nil {
		return nil, fmt.Errorf("start the router: %w", err)
	}
	if err := r.importImages(ctx); err != nil {
		return nil, fmt.Errorf("import the images: %w", err)
	}
	return r, nil
}

// Close cuts the power of every machine, and removes all that they had.
func (r *Rack) Close() error {
	r.mu.Lock()
	r.closed = true
	machines := r.machines
	r.mu.Unlock()
	for _, m := range machines {
		m.PowerOff()
	}
	return r.janitor.finish()
}

// add makes a machine's disk. role names the script in etc that the machine runs.
func (r *Rack) add(name, role string, env ...string) (*Machine, error) {
	m := &Machine{rack: r, name: name, role: role, env: env, disk: filepath.Join(r.footprint.Folder, name)}
	etc, err := fs.Sub(settings, "etc")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		os.CopyFS(m.file("etc/sandbox"), etc),
		os.WriteFile(m.file("etc/sandbox/kubeconfig"), r.config.Kubeconfig, 0o600),
		os.WriteFile(m.file("etc/sandbox/ca.crt"), r.config.Authority, 0o600),
	); err != nil {
		return nil, fmt.Errorf("make the disk of %s: %w", name, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.machines = append(r.machines, m)
	return m, nil
}
