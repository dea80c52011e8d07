# docs/install.md explains these. A cluster has one replank, so the names of its
# objects do not depend on the release's.

# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: localhost/replank
  # Default: the chart's appVersion.
  tag: ""
  # Takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads. The other takes over when the leader's own node is drained.
replicas: 2

# The API that manages the pools. Needed only if the nodes fit several.
provider: ""

# How long a finished roll is kept. "0" keeps it for ever.
retention: 720h

# text or json.
logFormat: json

# The operator's identity in the cloud. Set the part for yours.
aws:
  # IAM roles for service accounts. EKS Pod Identity needs no value.
  roleARN: ""
azure:
  # Microsoft Entra Workload ID.
  clientID: ""
  tenantID: ""
google:
  # Workload Identity Federation for GKE: the IAM service account's address.
  serviceAccount: ""
ibm:
  # A trusted profile that trusts the service account.
  trustedProfileID: ""
  # Otherwise: a Secret that holds an API key.
  secretName: ""
  secretKey: apikey
clusterAPI:
  # If the cluster manages itself: the namespace of its Cluster.
  namespace: ""
  # Otherwise: a Secret that holds a kubeconfig for the management cluster.
  secretName: ""
  secretKey: value

# Longhorn and local volumes need nothing here. The others take pods/exec,
# services/proxy or a journal, and get those only in their own namespaces.
storage:
  # Add the namespaces in which each system is at install or upgrade.
  # `helm template` sees no cluster, so with it, list them.
  detect: true
  ceph:
    namespaces: []
  portworx:
    namespaces: []
  cstor:
    namespaces: []
  mayastor:
    namespaces: []

# What the checks in your rolls' policies need.
checks:
  # Where a check's Jobs run.
  jobNamespaces: []
  # Where the probe of a new node makes its claim and its Job.
  probeNamespaces: []
  # Where replicated claims may be deleted.
  claimNamespaces: []
  # The kinds that checks of objects list.
  # - {apiGroup: postgresql.cnpg.io, resources: [clusters]}
  objects: []

# The privileged pods that reboot a node, run a job on it, or ask whether it needs
# a reboot. With this right, the operator is root on every node, and so is
# whoever may create a NodeRoll. Holds and --exec do not need it.
nodePods:
  enabled: false
  # It must admit privileged pods. A roll or a WorkerPool names any but the default.
  namespace: kube-system

# Makes other tools' drains wait for storage. See docs/guard.md.
guard:
  enabled: false
  # What a drain is taken to be for when nothing says: remove or reboot.
  assume: remove
  # The policy of the guard's holds, as in a NodeRoll's spec.policy.
  policy: {}
  # While no replica answers, Ignore lets every eviction pass, and Fail none.
  failurePolicy: Ignore

# An add-on is applied as a service account. The operator may act as these alone.
addons:
  enabled: false
  # - {namespace: kube-system, name: gce-pd-csi-driver-installer}
  serviceAccounts: []

# The agent that keeps ZFSPools. It is root on its nodes, so the namespace must
# admit privileged pods.
zfs:
  enabled: false
  nodeSelector: {}
  priorityClassName: system-node-critical
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  resources:
    requests:
      cpu: 10m
      memory: 64Mi

# A Secret that holds the URL of a Slack-compatible webhook.
webhook:
  secretName: ""
  secretKey: url
# Starts each message to the webhook.
clusterName: ""

# The first two need the Prometheus Operator. labels are for its selectors.
monitoring:
  podMonitor:
    enabled: false
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's sidecar.
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

extraArgs: []
env: []
envFrom: []
# An emptyDir or a writable hostPath here makes the operator block its own rolls.
extraVolumes: []
extraVolumeMounts: []

serviceAccount:
  annotations: {}
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
affinity: {}
tolerations: []

# Memory grows with the number of pods in the cluster, so there is no limit.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
