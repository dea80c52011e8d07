apiVersion: v1
kind: Namespace
metadata: {name: mayastor}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: default, namespace: mayastor}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: mayastor-io-engine, namespace: mayastor}
spec:
  selector:
    matchLabels: {app: io-engine}
  template:
    metadata:
      labels: {app: io-engine}
    spec:
      containers: [{name: io-engine, image: mayastor-io-engine}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mayastor-api-rest, namespace: mayastor}
spec:
  selector:
    matchLabels: {app: api-rest}
  template:
    metadata:
      labels: {app: api-rest}
    spec:
      containers: [{name: api-rest, image: mayastor-api-rest}]
---
apiVersion: v1
kind: Service
metadata:
  name: mayastor-api-rest
  namespace: mayastor
  labels: {app: api-rest, openebs.io/release: mayastor}
spec:
  selector: {app: api-rest}
  ports: [{name: http, port: 8081}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: mayastor-api-rest, namespace: mayastor}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mayastor-csi-controller, namespace: mayastor}
spec:
  selector:
    matchLabels: {app: csi-controller}
  template:
    metadata:
      labels: {app: csi-controller}
    spec:
      containers:
        - name: csi-controller
          image: mayastor-csi-controller
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
      volumes: [{name: socket-dir, emptyDir: {}}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: mayastor-localpv}
provisioner: openebs.io/local
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mayastor-etcd, namespace: mayastor}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: etcd}
  template:
    metadata:
      labels: {app: etcd, app.kubernetes.io/instance: mayastor}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {labelSelector: {matchLabels: {app: etcd}}, topologyKey: kubernetes.io/hostname}
      containers:
        - name: etcd
          image: etcd
          volumeMounts: [{name: data, mountPath: /bitnami/etcd}, {name: empty-dir, mountPath: /opt/bitnami/etcd/conf/}]
      volumes: [{name: empty-dir, emptyDir: {}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], storageClassName: mayastor-localpv, resources: {requests: {storage: 2Gi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: mayastor-etcd, namespace: mayastor}
spec:
  minAvailable: 51%
  selector:
    matchLabels: {app: etcd}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mayastor-loki, namespace: mayastor}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: loki}
  template:
    metadata:
      labels: {app: loki, app.kubernetes.io/instance: mayastor}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {labelSelector: {matchLabels: {app: loki}}, topologyKey: kubernetes.io/hostname}
      containers:
        - name: loki
          image: loki
          volumeMounts: [{name: storage, mountPath: /var/loki}, {name: sc-rules-volume, mountPath: /rules}]
      volumes: [{name: sc-rules-volume, emptyDir: {}}]
  volumeClaimTemplates:
    - metadata: {name: storage}
      spec: {accessModes: [ReadWriteOnce], storageClassName: mayastor-localpv, resources: {requests: {storage: 2Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mayastor-minio, namespace: mayastor}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: minio}
  template:
    metadata:
      labels: {app: minio, release: mayastor}
    spec:
      containers:
        - name: minio
          image: minio
          volumeMounts: [{name: export, mountPath: /export}]
  volumeClaimTemplates:
    - metadata: {name: export}
      spec: {accessModes: [ReadWriteOnce], storageClassName: mayastor-localpv, resources: {requests: {storage: 2Gi}}}
