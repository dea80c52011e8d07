package controlplane

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/replank/replank/internal/sandbox/child"
)

// GCPercent is for all the sandbox's programs. Their heaps are small, and collecting
// them less often saves much CPU.
const GCPercent = 300

// process is one of the control plane's programs.
type process struct {
	*child.Process
	name string
	cmd  *exec.Cmd
	// replaced is set if the process was killed to be restarted, so that its exit is not a failure.
	replaced atomic.Bool
}

func startProcess(bin, name string, args ...string) (*process, error) {
	log, err := os.Create(name + ".log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{name: name, cmd: exec.Command(filepath.Join(bin, name), args...)}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	// Nothing else is passed on, so that no proxy or cloud setting reaches them.
	p.cmd.Env = []string{fmt.Sprint("GOGC=", GCPercent)}
	if p.Process, err = child.Start(p.cmd); err != nil {
		return nil, err
	}
	return p, nil
}

// retire kills a process that is to be replaced.
func (p *process) retire() {
	p.replaced.Store(true)
	p.Stop()
}

// failure describes a process that has exited.
func (p *process) failure() error {
	log, _ := os.ReadFile(p.name + ".log")
	lines := strings.Split(strings.TrimSpace(string(log)), "\n")
	return fmt.Errorf("%s ended (%v); its last words: %s", p.name, p.cmd.ProcessState, lines[len(lines)-1])
}
