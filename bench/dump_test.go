//go:build linux

package bench

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/replank/replank/test/harness"
)

// BenchmarkDump plans from one List, as kubectl prints it.
func BenchmarkDump(b *testing.B) {
	var all []target
	for _, c := range []struct {
		format string
		nodes  int
		mostMB float64
	}{{"yaml", 1000, 600}, {"yaml", 5000, 1500}, {"json", 5000, 1500}} {
		name := fmt.Sprint(c.format, "-", c.nodes)
		once(b, name, func(b *testing.B) {
			file := filepath.Join(b.TempDir(), "dump."+c.format)
			b.ReportMetric(float64(writeDump(b, file, c.nodes))/1e6, "file-MB")
			plan := exec.CommandContext(b.Context(), harness.Binary(b, "replank"), "plan", "workers", "--from", file)
			if output, err := plan.CombinedOutput(); err != nil || !strings.Contains(string(output), fmt.Sprint(c.nodes)) {
				b.Fatalf("%v: %.2000s", err, output)
			}
			peak := float64(plan.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
			b.ReportMetric((plan.ProcessState.UserTime() + plan.ProcessState.SystemTime()).Seconds(), "CPU-s")
			all = append(all, target{name + "-MB", peak, c.mostMB})
		})
	}
	targets(b, all...)
}

// writeDump writes the nodes of one pool, each with 30 pods, and returns the file's size.
func writeDump(b *testing.B, path string, nodes int) (size int) {
	node := realisticNode("NODE", "ZONE")
	node.APIVersion, node.Kind, node.Spec.ProviderID, node.UID = "v1", "Node", "aws:///ZONE/i-NODE", "NODE"
	node.Labels["eks.amazonaws.com/nodegroup"] = "workers"
	pod := realisticPod(types.NamespacedName{Namespace: "SPACE", Name: "APP"}, "ReplicaSet", 0, "NODE")
	pod.APIVersion, pod.Kind, pod.Name, pod.UID = "v1", "Pod", "POD", "POD"
	head, between, tail := "apiVersion: v1\nitems:\n", "", "kind: List\n"
	isJSON := filepath.Ext(path) == ".json"
	if isJSON {
		head, between, tail = "{\n    \"apiVersion\": \"v1\",\n    \"items\": [\n", ",\n", "\n    ],\n    \"kind\": \"List\"\n}\n"
	}
	item := func(object client.Object) string {
		object.SetManagedFields(nil) // as kubectl does
		text, err := yaml.Marshal([]any{object})
		if indent := strings.Repeat(" ", 8); isJSON {
			text, err = json.MarshalIndent(object, indent, "    ")
			text = append([]byte(indent), text...)
		}
		if err != nil {
			b.Fatal(err)
		}
		return string(text)
	}
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	out, nodeText, podText := bufio.NewWriter(file), item(node), item(pod)
	write := func(text string, names ...string) {
		written, _ := strings.NewReplacer(names...).WriteString(out, text) // Flush returns the error
		size += written
	}
	nodeName := func(i int) string { return fmt.Sprintf("0a%015x", i%nodes) }
	for i := range nodes {
		write(head+nodeText, "NODE", nodeName(i), "ZONE", "eu-west-1"+"abc"[i%3:i%3+1])
		head = between
	}
	for i := range nodes * (daemonsPerNode + workloadsPerNode) {
		app := i / podsPerApp
		write(between+podText, "NODE", nodeName(i), "SPACE", fmt.Sprint("team-", app/appsPerNamespace), "APP", fmt.Sprint("app-", app), "POD", fmt.Sprintf("app-%d-%d", app, i))
	}
	write(tail)
	if err := errors.Join(out.Flush(), file.Close()); err != nil {
		b.Fatal(err)
	}
	return size
}
