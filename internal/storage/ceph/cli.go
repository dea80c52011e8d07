package ceph

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"

	"github.com/replank/replank/internal/storage"
	"github.com/replank/replank/internal/storage/kubeapi"
)

const (
	toolboxApp  = "rook-ceph-tools"
	operatorApp = "rook-ceph-operator"
)

// Ceph exits with EAGAIN or EBUSY when it refuses a request.
const (
	exitAgain = 11
	exitBusy  = 16
)

// exitTimedOut is the exit code of a command that no monitor or manager answered.
const exitTimedOut = 110

// exitKilled is the exit code of a command whose pod was stopped under it, as by an eviction.
const exitKilled = 137

// A cli runs the ceph program in one pod.
type cli struct {
	exec kubeapi.Exec
	pod  *corev1.Pod
	// conf is the option that selects the cluster. Only the operator's pod needs it.
	conf  []string
	slots *semaphore.Weighted
}

// findCLI prefers the toolbox, and falls back on the operator. A pod on a cordoned node comes last: it is
// about to be evicted, or may still look Ready although its node has been powered off.
func findCLI(api *kubeapi.API, namespace string, k *rook) (*cli, error) {
	for _, cordoned := range []bool{false, true} {
		serving := func(app string) func(corev1.Pod) bool {
			return func(pod corev1.Pod) bool {
				return pod.Labels["app"] == app && k.podReady(&pod) && len(pod.Spec.Containers) > 0 && k.nodes[pod.Spec.NodeName].Spec.Unschedulable == cordoned
			}
		}
		if at := slices.IndexFunc(k.pods, serving(toolboxApp)); at >= 0 {
			return &cli{exec: api.Exec, pod: &k.pods[at]}, nil
		}
		if at := slices.IndexFunc(k.operators, serving(operatorApp)); at >= 0 {
			return &cli{exec: api.Exec, pod: &k.operators[at], conf: []string{fmt.Sprintf("--conf=/var/lib/rook/%s/%[1]s.config", namespace)}}, nil
		}
	}
	return nil, fmt.Errorf("no pod can run the ceph CLI: neither a toolbox (app=%s) in %s nor Rook's operator (app=%s) is Ready; %w",
		toolboxApp, namespace, operatorApp, storage.ErrTransient)
}

// run runs a command, whatever its exit code. After an error, the command may or may not have run.
func (c *cli) run(ctx context.Context, args ...string) (kubeapi.Result, error) {
	if err := c.slots.Acquire(ctx, 1); err != nil {
		return kubeapi.Result{}, fmt.Errorf("wait to run `ceph %s`: %w", strings.Join(args, " "), err)
	}
	defer c.slots.Release(1)
	// Without the timeouts, a command would wait in the pod for as long as the monitors or the manager are
	// down, and could take effect long after the caller gave up.
	options := []string{"--format=json", "--connect-timeout=15", "--rados_mon_op_timeout=15"}
	return c.exec(ctx, kubeapi.Command{
		Namespace: c.pod.Namespace, Pod: c.pod.Name, Container: c.container(),
		Args: slices.Concat([]string{"ceph"}, args, options, c.conf),
	})
}

// container returns the container that is named after the pod's app, since the first may be a sidecar.
func (c *cli) container() string {
	at := slices.IndexFunc(c.pod.Spec.Containers, func(container corev1.Container) bool { return container.Name == c.pod.Labels["app"] })
	return c.pod.Spec.Containers[max(at, 0)].Name
}

// do runs a command that must succeed, and ignores its output.
func (c *cli) do(ctx context.Context, args ...string) error {
	result, err := c.run(ctx, args...)
	if err == nil && result.ExitCode != 0 {
		return failure(args, result)
	}
	return err
}

// ask runs a command that must succeed, and parses its output.
func ask[T any](ctx context.Context, c *cli, parse func([]byte) (T, error), args ...string) (answer T, err error) {
	result, err := c.run(ctx, args...)
	if err != nil {
		return answer, err
	}
	return parseResult(result, parse, args)
}

func parseResult[T any](result kubeapi.Result, parse func([]byte) (T, error), args []string) (answer T, err error) {
	if result.ExitCode != 0 {
		return answer, failure(args, result)
	}
	if answer, err = parse(result.Stdout); err != nil {
		err = fmt.Errorf("`ceph %s` answered in a shape that replank does not know: %w", strings.Join(args, " "), err)
	}
	return answer, err
}

func failure(args []string, result kubeapi.Result) error {
	err := fmt.Errorf("`ceph %s` exited %d: %s", strings.Join(args, " "), result.ExitCode, errorLine(result))
	// Commands time out during a manager failover or a monitor election. The exit code is only 1 if that
	// happens while connecting, or if the operator's pod has just started and has not written its
	// configuration yet, so those cases are recognized by Ceph's message.
	says := func(text string) bool { return bytes.Contains(result.Stderr, []byte(text)) }
	if result.ExitCode == exitTimedOut || result.ExitCode == exitAgain || result.ExitCode == exitKilled || says("timed out") || says("conf_read_file") {
		return fmt.Errorf("%w; %w", err, storage.ErrTransient)
	}
	return err
}

// errorLine returns Ceph's error message from stderr, without the log lines around it.
func errorLine(result kubeapi.Result) string {
	last := []byte("it gave no reason")
	for line := range bytes.Lines(result.Stderr) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			if last = line; bytes.HasPrefix(line, []byte("Error ")) {
				break
			}
		}
	}
	return string(last)
}

// lacks is the error for an answer in which a required part is missing.
func lacks(part string) error { return errors.New("it lacks " + part) }
