package machine

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// This file is how a node asks for a reboot, and how it is told that one is due.

// offerReboot installs /sbin/reboot, which writes to a named pipe on the machine's own disk. requested is
// called for each line, until the machine is destroyed.
func (m *Machine) offerReboot(requested func()) (err error) {
	script, err := settings.ReadFile("etc/reboot")
	if err != nil {
		return err
	}
	pipe := filepath.Join(m.disk, "initctl")
	if err := errors.Join(m.writeFile("usr/sbin/reboot", script, 0o755), syscall.Mkfifo(pipe, 0o600)); err != nil {
		return err
	}
	// As a writer too, so that the pipe does not end with the first program that closes it.
	if m.initctl, err = os.OpenFile(pipe, os.O_RDWR, 0); err != nil {
		return err
	}
	go func() {
		for lines := bufio.NewScanner(m.initctl); lines.Scan(); {
			requested()
		}
	}()
	return nil
}

// RequireReboot creates /run/reboot-required, which lasts as long as the present boot.
func (m *Machine) RequireReboot(ctx context.Context) error {
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", m.lastBoot().Pid))
		if err != nil {
			return false, err
		}
		defer root.Close()
		// Early in a boot, the process still has the real machine's root.
		if _, missing := root.Stat("etc/sandbox/node.sh"); missing == nil {
			return true, root.WriteFile("run/reboot-required", []byte("*** System restart required ***\n"), 0o644)
		}
		return false, nil
	})
}
