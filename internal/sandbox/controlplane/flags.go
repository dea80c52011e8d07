package controlplane

import (
	"fmt"
	"strings"
)

const serviceRange = "10.96.0.0/16"

func apiServerFlags(port int, timeScale float64) []string {
	toleration := max(int(300/timeScale), 1)
	return []string{
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--endpoint-reconciler-type=none",
		fmt.Sprint("--secure-port=", port),
		"--tls-cert-file=" + certFile,
		"--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + tokenFile,
		"--anonymous-auth=false",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingKeyFile,
		"--service-account-signing-key-file=" + signingKeyFile,
		"--service-cluster-ip-range=" + serviceRange,
		"--kubelet-client-certificate=" + certFile,
		"--kubelet-client-key=" + keyFile,
		"--kubelet-preferred-address-types=InternalIP",
		"--allow-privileged",
		"--enable-priority-and-fairness=false",
		"--profiling=false",
		fmt.Sprint("--default-not-ready-toleration-seconds=", toleration),
		fmt.Sprint("--default-unreachable-toleration-seconds=", toleration),
	}
}

// clientFlags raises the default request rate limits, which a benchmark would otherwise measure.
func clientFlags() []string {
	return []string{
		"--kubeconfig=" + kubeconfigFile,
		"--secure-port=0",
		"--leader-elect=false",
		"--kube-api-qps=500",
		"--kube-api-burst=1000",
	}
}

func controllerManagerFlags(realKubelets bool) []string {
	controllers := []string{
		"deployment", "replicaset", "replicationcontroller", "statefulset", "daemonset", "job", "disruption",
		"nodelifecycle", "taint-eviction-controller", "podgc", "garbagecollector", "namespace",
		"serviceaccount", "serviceaccount-token", "root-ca-cert-publisher", "clusterrole-aggregation", "resourcequota",
		"persistentvolume-binder", "attachdetach", "pvc-protection", "pv-protection", "ephemeral-volume",
	}
	flags := append(clientFlags(),
		"--service-account-private-key-file="+signingKeyFile,
		"--root-ca-file="+authorityFile,
		"--flex-volume-plugin-dir=flexvolume", // the default needs root
		"--node-monitor-period=1s",
	)
	if realKubelets {
		controllers = append(controllers, "endpoint", "endpointslice")
	} else {
		// The emulated kubelets send no heartbeats, so that load cannot make a node look dead. They set a
		// dead node's status themselves.
		flags = append(flags, "--node-monitor-grace-period=8760h", "--node-startup-grace-period=8760h")
	}
	return append(flags, "--controllers="+strings.Join(controllers, ","))
}
