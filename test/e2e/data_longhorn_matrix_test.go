//go:build matrix

package e2e

import "testing"

// What Longhorn's chart and its manager run beside the instance managers, cut down to
// what a drain has to judge.
const longhornsOtherPods = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: csi-attacher, namespace: longhorn-system}
spec:
  replicas: 3
  selector: {matchLabels: {app: csi-attacher}}
  template:
    metadata: {labels: {app: csi-attacher}}
    spec:
      containers: [{name: main, image: main, volumeMounts: [{name: socket-dir, mountPath: /csi/}]}]
      volumes: [{name: socket-dir, hostPath: {path: /var/lib/kubelet/plugins/driver.longhorn.io, type: DirectoryOrCreate}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: csi-attacher, namespace: longhorn-system}
spec: {minAvailable: 1, selector: {matchLabels: {app: csi-attacher}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: longhorn-ui, namespace: longhorn-system}
spec:
  replicas: 2
  selector: {matchLabels: {app: longhorn-ui}}
  template:
    metadata: {labels: {app: longhorn-ui}}
    spec:
      containers: [{name: main, image: main, volumeMounts: [{name: nginx-config, mountPath: /var/config/nginx/}]}]
      volumes: [{name: nginx-config, emptyDir: {}}]
---
apiVersion: v1
kind: Pod
metadata: {name: share-manager-pvc-1, namespace: longhorn-system, labels: {longhorn.io/component: share-manager}}
spec:
  containers: [{name: main, image: main, volumeMounts: [{name: host-dev, mountPath: /dev}]}]
  volumes: [{name: host-dev, hostPath: {path: /dev}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: nightly-backup, namespace: longhorn-system}
spec:
  backoffLimit: 3
  template:
    metadata: {labels: {recurring-job.longhorn.io: nightly-backup}, annotations: {sandbox.replank.dev/job: running}}
    spec:
      restartPolicy: OnFailure
      containers: [{name: main, image: main, volumeMounts: [{name: engine-binaries, mountPath: /var/lib/longhorn/engine-binaries/}]}]
      volumes: [{name: engine-binaries, hostPath: {path: /var/lib/longhorn/engine-binaries/}}]
`

func TestLonghornAsItsChartInstallsItNeedsNoConsent(t *testing.T) {
	t.Parallel()
	r := newRig(t, "--storage", "longhorn", "--nodes", "3")
	r.apply(t, longhornsOtherPods)
	r.Kubectl(t, "wait", "-n", "longhorn-system", "--for=condition=Available", "--timeout=5m", "deployments", "--all")
	r.roll(t).MustExit(t, 0)
	r.wantRolled(t, 3, "--max-surge", "3")
}
