//go:build unix

package nodecommand

import "syscall"

// detached gives a command a session of its own. Ctrl-C then does not reach it, and a prompt for a password
// fails instead of waiting unseen.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
