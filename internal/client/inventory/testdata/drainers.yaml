{apiVersion: v1, kind: Node, metadata: {name: k1, labels: {karpenter.sh/nodepool: data}}}
---
{apiVersion: v1, kind: Node, metadata: {name: k2, labels: {karpenter.sh/nodepool: data}}}
---
{apiVersion: v1, kind: Node, metadata: {name: k3, labels: {karpenter.sh/nodepool: static}}}
---
{apiVersion: v1, kind: Node, metadata: {name: empty, labels: {karpenter.sh/nodepool: web, os: flatcar}}}
---
apiVersion: v1
kind: Node
metadata: {name: m1, labels: {os: flatcar}, annotations: {cluster.x-k8s.io/cluster-namespace: fleet}}
spec: {providerID: "metal://1"}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: data}, spec: {template: {spec: {expireAfter: 720h, terminationGracePeriod: 1h}}}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: static}, spec: {replicas: 1, template: {spec: {expireAfter: Never}}}}
---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: web}, spec: {template: {spec: {expireAfter: 24h}}}}
---
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: data-1}, spec: {expireAfter: 720h, terminationGracePeriod: 1h0m0s}, status: {nodeName: k1}}
---
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: static-1}, spec: {expireAfter: 48h}, status: {nodeName: k3}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Machine
metadata:
  name: workers-1
  namespace: fleet
  labels: {cluster.x-k8s.io/deployment-name: workers}
  annotations: {machine.cluster.x-k8s.io/exclude-node-draining: "true"}
spec: {providerID: "metal://1", deletion: {nodeDrainTimeoutSeconds: 300}}
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: unborn, namespace: fleet}, spec: {deletion: {nodeDrainTimeoutSeconds: 1}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kured, namespace: kube-system}
spec: {template: {spec: {containers: [{name: kured, image: "kubereboot/kured:1.23.0", args: [--force-reboot]}]}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: patient, namespace: kube-system}
spec: {template: {spec: {containers: [{name: kured, image: "kubereboot/kured:1.23.0", args: [--force-reboot=false]}]}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: reboots}
spec:
  template:
    spec:
      nodeSelector: {os: flatcar}
      containers: [{name: agent, image: flatcar/flatcar-linux-update-operator, command: [/bin/update-agent, --grace-period, "900"]}]
---
{apiVersion: upgrade.cattle.io/v1, kind: Plan, metadata: {name: bare, namespace: upgrades}, spec: {nodeSelector: {matchLabels: {os: flatcar}}}}
---
{apiVersion: upgrade.cattle.io/v1, kind: Plan, metadata: {name: blunt, namespace: upgrades}, spec: {nodeSelector: {}, drain: {disableEviction: true}}}
---
{apiVersion: upgrade.cattle.io/v1, kind: Plan, metadata: {name: careful, namespace: upgrades}, spec: {nodeSelector: {}, drain: {}}}
