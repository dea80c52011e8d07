package nodecommand

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/replank/replank/api/v1alpha1"
	"github.com/replank/replank/internal/kube/expression"
)

const (
	// mostOutput is how many bytes of output a Result has, and mostQuoted how many of them its message has.
	mostOutput = 64 << 10
	mostQuoted = 600
)

// A Result is how the command ended for one node.
type Result struct {
	Node    string
	Outcome v1alpha1.ActionOutcome
	// Message says why the command did not succeed.
	Message string
	// Output is the end of what it wrote to standard output and standard error.
	Output string
}

// Available returns an error if this machine has no shell to run a command with.
func Available() error {
	if _, err := exec.LookPath("sh"); err != nil {
		return fmt.Errorf("--exec needs sh on this machine: %w", err)
	}
	return nil
}

// runShell runs a line to its end. The command outlives this process, since an upgrade that is killed halfway
// can leave a node worse off than one that nobody watches.
func runShell(line string, subject expression.Subject) Result {
	result := Result{Node: subject.Node, Outcome: v1alpha1.ActionFailed}
	// A pipe would kill the command at its first write after this process has gone.
	output, err := os.CreateTemp("", "replank-output-")
	if err != nil {
		result.Message = "the command could not start: " + err.Error()
		return result
	}
	// Where an open file can be removed, not even a kill leaves it behind.
	if os.Remove(output.Name()) != nil {
		defer os.Remove(output.Name())
	}
	defer output.Close()

	cmd := exec.Command("sh", "-c", line)
	cmd.Stdout, cmd.Stderr, cmd.Env, cmd.SysProcAttr = output, output, os.Environ(), detached()
	for fact, value := range subject.Facts() {
		if fact != "moment" {
			cmd.Env = append(cmd.Env, "REPLANK_"+strings.ToUpper(fact)+"="+value)
		}
	}
	err = cmd.Run()
	result.Output = readEnd(output)
	switch exit, ran := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		result.Outcome = v1alpha1.ActionSucceeded
	case !ran:
		result.Message = "the command could not start: " + err.Error()
	case exit.Exited():
		result.Message = withOutput(fmt.Sprintf("exit code %d", exit.ExitCode()), result.Output)
	default:
		result.Outcome, result.Message = v1alpha1.ActionInterrupted, withOutput(exit.String(), result.Output)
	}
	return result
}

// readEnd returns as much of the end of a file as it can read. The output only helps a person, so its loss is
// no reason to fail a command.
func readEnd(file *os.File) string {
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	end, _ := io.ReadAll(io.NewSectionReader(file, max(0, info.Size()-mostOutput), mostOutput))
	return string(end)
}

func withOutput(message, output string) string {
	if output = strings.TrimSpace(output); output == "" {
		return message
	}
	return fmt.Sprintf("%s: %q", message, strings.ToValidUTF8(output[max(0, len(output)-mostQuoted):], ""))
}
