// Package karpenter runs real Karpenter with its kwok provider, and gives each Node that it makes a machine of the
// fleet. Karpenter is a program of its own, which test/karpenter builds.
package karpenter

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/replank/replank/internal/sandbox/child"
	"github.com/replank/replank/internal/sandbox/cloud"
	"github.com/replank/replank/internal/sandbox/fault"
	"github.com/replank/replank/internal/sandbox/fleet"
)

const (
	// Name is the value of `up --cloud`.
	Name = "karpenter"
	// Program is the name of Karpenter's executable.
	Program = "karpenter-kwok"
	// LogFile, in the sandbox's folder, is Karpenter's log.
	LogFile = "karpenter.log"

	instanceType = "storage.4xlarge"
	// versionLabel, in the NodePool's template, says which kubelet a machine gets.
	versionLabel = "sandbox.replank.dev/version"
	maxZones     = 26
)

type karpenter struct {
	cloud.Config
	zones   []string
	typed   kubernetes.Interface
	untyped dynamic.Interface
	process *child.Process
}

// Start implements cloud.Factory. The first machines are up to date, since Karpenter would replace any other at
// once. The fault drift outdates them.
func Start(ctx context.Context, config cloud.Config) (_ cloud.Cloud, err error) {
	if config.Zones > maxZones {
		return nil, fmt.Errorf("--zones %d: --cloud karpenter has %d at most", config.Zones, maxZones)
	}
	k := &karpenter{Config: config}
	for i := range config.Zones {
		k.zones = append(k.zones, fmt.Sprintf("zone-%c", 'a'+i))
	}
	if k.typed, err = kubernetes.NewForConfig(config.REST); err != nil {
		return nil, err
	}
	if k.untyped, err = dynamic.NewForConfig(config.REST); err != nil {
		return nil, err
	}
	// Each machine is named by its Node, so the pool's Identify is never called.
	pool := fleet.Pool{Name: cloud.Pool, Zones: k.zones, Template: template(cloud.OldVersion), Identify: func(fleet.Machine) fleet.Identity { return fleet.Identity{} }}
	if err := config.Fleet.CreatePool(pool); err != nil {
		return nil, err
	}
	if err := k.run(ctx); err != nil {
		return nil, fmt.Errorf("start Karpenter: %w", err)
	}
	if err := k.followNodes(ctx); err != nil {
		return nil, err
	}
	return k, k.createPool(ctx)
}

func template(version string) fleet.Template {
	return fleet.Template{Version: version, Image: "kwok", MachineType: instanceType}
}

// run starts Karpenter as an administrator, with its default settings.
func (k *karpenter) run(ctx context.Context) error {
	kubeconfig, types := filepath.Join(k.Dir, "karpenter.kubeconfig"), filepath.Join(k.Dir, "karpenter-instance-types.json")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{Name: {Server: k.REST.Host, CertificateAuthorityData: k.REST.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{Name: {Token: k.REST.BearerToken}},
		Contexts:       map[string]*clientcmdapi.Context{Name: {Cluster: Name, AuthInfo: Name}},
		CurrentContext: Name,
	}, kubeconfig); err != nil {
		return err
	}
	var offerings []object
	for _, zone := range k.zones {
		offerings = append(offerings, object{"Price": 1, "Available": true, "Requirements": []any{in(capacityType, "on-demand"), in(corev1.LabelTopologyZone, zone)}})
	}
	data, err := json.Marshal([]object{{
		"name": instanceType, "architecture": "amd64", "operatingSystems": []string{"linux"}, "offerings": offerings,
		"resources": object{"cpu": "16", "memory": "64Gi", "ephemeral-storage": "100Gi", "pods": "110"},
	}})
	if err == nil {
		err = os.WriteFile(types, data, 0o644)
	}
	if err != nil {
		return err
	}
	log, err := os.Create(filepath.Join(k.Dir, LogFile))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(k.Program, "--disable-leader-election", "--instance-types-file-path", types)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"KUBECONFIG=" + kubeconfig}, log, log
	if k.process, err = child.Start(cmd); err == nil {
		context.AfterFunc(ctx, k.process.Stop)
	}
	return err
}

func (*karpenter) Handler() http.Handler { return nil }
func (*karpenter) Env(string) []string   { return nil }

func (k *karpenter) Faults() []fault.Fault {
	return []fault.Fault{{
		Name: "drift", Help: "the NodePool gets a newer kubelet, so that Karpenter replaces its nodes",
		Inject: func(ctx context.Context, _ string) error { return k.drift(ctx) },
	}}
}

// Residue looks for what replank put on a NodeClaim. Karpenter copies that to the Node, where the judge takes it
// for Karpenter's own.
func (k *karpenter) Residue(ctx context.Context) (residue []string, err error) {
	look := func(kind string, o metav1.Object) {
		annotations := o.GetAnnotations()
		for key := range annotations {
			shield := key == "karpenter.sh/do-not-disrupt" && !strings.Contains(annotations["replank.dev/guarded"], key)
			if shield || strings.HasPrefix(key, "replank.dev/successor") {
				residue = append(residue, fmt.Sprintf("%s %s was left with the annotation %s", kind, o.GetName(), key))
			}
		}
	}
	claims, err := k.resource("nodeclaims").List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, claim := range claims.Items {
		look("NodeClaim", &claim)
	}
	nodes, err := k.typed.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		look("node", &node)
	}
	return residue, nil
}
