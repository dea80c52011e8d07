# One pod on each node, so an evicted one fits only on a new node.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: web}
spec:
  replicas: {{ .Nodes }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: sandbox.invalid/web
          resources: {requests: {cpu: 100m, memory: 128Mi}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: shop, name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: shop, name: cart}
spec:
  replicas: 2
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec:
      containers:
        - name: cart
          image: sandbox.invalid/cart
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          volumeMounts: [{name: cache, mountPath: /var/cache/cart}]
      volumes: [{name: cache, emptyDir: {}}]
---
apiVersion: batch/v1
kind: Job
metadata: {namespace: reports, name: month-end}
spec:
  backoffLimit: 0
  template:
    metadata: {annotations: {sandbox.replank.dev/job: running}}
    spec:
      restartPolicy: Never
      containers: [{name: report, image: sandbox.invalid/report}]
