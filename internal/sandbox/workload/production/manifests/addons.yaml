# Add-ons, with the emptyDir and hostPath volumes that their charts give them.
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kube-system, name: coredns}
spec:
  replicas: 2
  selector: {matchLabels: {k8s-app: kube-dns}}
  template:
    metadata: {labels: {k8s-app: kube-dns}}
    spec:
      containers:
        - name: coredns
          image: sandbox.invalid/coredns
          resources: {requests: {cpu: 100m, memory: 128Mi}}
      priorityClassName: system-cluster-critical
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: kube-system, name: coredns}
spec: {maxUnavailable: 1, selector: {matchLabels: {k8s-app: kube-dns}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kube-system, name: metrics-server}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: metrics-server}}
  template:
    metadata: {labels: {app.kubernetes.io/name: metrics-server}}
    spec:
      containers:
        - name: metrics-server
          image: sandbox.invalid/metrics-server
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      priorityClassName: system-cluster-critical
      volumes: [{name: tmp, emptyDir: {}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: cert-manager, name: cert-manager}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: cert-manager}}
  template:
    metadata: {labels: {app.kubernetes.io/name: cert-manager}}
    spec:
      containers:
        - name: cert-manager
          image: sandbox.invalid/cert-manager
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: ingress-nginx, name: ingress-nginx-controller}
spec:
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/name: ingress-nginx}}
  template:
    metadata: {labels: {app.kubernetes.io/name: ingress-nginx}}
    spec:
      containers:
        - name: ingress-nginx-controller
          image: sandbox.invalid/ingress-nginx-controller
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          ports:
            - {name: http, containerPort: 80, hostPort: 80}
            - {name: https, containerPort: 443, hostPort: 443}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: ingress-nginx, name: ingress-nginx-controller}
spec: {minAvailable: 1, selector: {matchLabels: {app.kubernetes.io/name: ingress-nginx}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: ingress-nginx, name: ingress-nginx-controller}
spec:
  type: LoadBalancer
  selector: {app.kubernetes.io/name: ingress-nginx}
  ports: [{name: http, port: 80}, {name: https, port: 443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: istio-system, name: istiod}
spec:
  replicas: 2
  selector: {matchLabels: {app: istiod}}
  template:
    metadata: {labels: {app: istiod}}
    spec:
      containers:
        - name: istiod
          image: sandbox.invalid/istiod
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          volumeMounts: [{name: local-certs, mountPath: /var/run/secrets/istio-dns}]
      volumes: [{name: local-certs, emptyDir: {medium: Memory}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: istio-system, name: istiod}
spec: {minAvailable: 1, selector: {matchLabels: {app: istiod}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: policy, name: gate}
spec:
  replicas: 2
  selector: {matchLabels: {app: gate}}
  template:
    metadata: {labels: {app: gate}}
    spec:
      containers:
        - name: gate
          image: sandbox.invalid/gate
          resources: {requests: {cpu: 100m, memory: 128Mi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: policy, name: gate}
spec: {minAvailable: 1, selector: {matchLabels: {app: gate}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {namespace: monitoring, name: node-exporter}
spec:
  selector: {matchLabels: {app.kubernetes.io/name: prometheus-node-exporter}}
  template:
    metadata: {labels: {app.kubernetes.io/name: prometheus-node-exporter}}
    spec:
      containers:
        - name: node-exporter
          image: sandbox.invalid/node-exporter
          ports: [{name: metrics, containerPort: 9100}]
          volumeMounts:
            - {name: proc, mountPath: /host/proc, readOnly: true}
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: root, mountPath: /host/root, readOnly: true}
      hostNetwork: true
      tolerations: [{effect: NoSchedule, operator: Exists}]
      volumes:
        - {name: proc, hostPath: {path: /proc}}
        - {name: sys, hostPath: {path: /sys}}
        - {name: root, hostPath: {path: /}}
---
# Prometheus and Grafana keep their databases on an emptyDir, as they do by default.
# They are the only pods whose eviction loses something.
apiVersion: apps/v1
kind: StatefulSet
metadata: {namespace: monitoring, name: prometheus}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: prometheus}}
  template:
    metadata: {labels: {app.kubernetes.io/name: prometheus}}
    spec:
      containers:
        - name: prometheus
          image: sandbox.invalid/prometheus
          volumeMounts:
            - {name: config-out, mountPath: /etc/prometheus/config_out, readOnly: true}
            - {name: prometheus-db, mountPath: /prometheus}
      volumes:
        - {name: config-out, emptyDir: {medium: Memory}}
        - {name: prometheus-db, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: monitoring, name: grafana}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: grafana}}
  template:
    metadata: {labels: {app.kubernetes.io/name: grafana}}
    spec:
      containers:
        - name: grafana
          image: sandbox.invalid/grafana
          volumeMounts:
            - {name: storage, mountPath: /var/lib/grafana}
            - {name: sc-dashboard-volume, mountPath: /tmp/dashboards}
      volumes:
        - {name: storage, emptyDir: {}}
        - {name: sc-dashboard-volume, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: cnpg-system, name: cnpg-controller-manager}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: cloudnative-pg}}
  template:
    metadata: {labels: {app.kubernetes.io/name: cloudnative-pg}}
    spec:
      containers:
        - name: cnpg-controller-manager
          image: sandbox.invalid/cnpg-controller-manager
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          volumeMounts: [{name: scratch-data, mountPath: /controller}]
      volumes: [{name: scratch-data, emptyDir: {}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: kafka, name: strimzi-cluster-operator}
spec:
  replicas: 1
  selector: {matchLabels: {name: strimzi-cluster-operator, strimzi.io/kind: cluster-operator}}
  template:
    metadata: {labels: {name: strimzi-cluster-operator, strimzi.io/kind: cluster-operator}}
    spec:
      containers:
        - name: strimzi-cluster-operator
          image: sandbox.invalid/strimzi-cluster-operator
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          volumeMounts: [{name: strimzi-tmp, mountPath: /tmp}]
      volumes: [{name: strimzi-tmp, emptyDir: {medium: Memory, sizeLimit: 1Mi}}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {namespace: strimzi-drain-cleaner, name: strimzi-drain-cleaner}
spec:
  replicas: 2
  selector: {matchLabels: {app: strimzi-drain-cleaner}}
  template:
    metadata: {labels: {app: strimzi-drain-cleaner}}
    spec:
      containers:
        - name: strimzi-drain-cleaner
          image: sandbox.invalid/strimzi-drain-cleaner
          volumeMounts: [{name: tmp-dir, mountPath: /tmp}]
      volumes: [{name: tmp-dir, emptyDir: {}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {namespace: strimzi-drain-cleaner, name: strimzi-drain-cleaner}
spec: {minAvailable: 1, selector: {matchLabels: {app: strimzi-drain-cleaner}}}
