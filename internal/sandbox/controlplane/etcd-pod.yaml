# kubeadm's static pod, with two differences. Debian's etcd 3.4 has neither /livez nor /readyz, so its probes
# ask /health, and none can restart it for the loss of other members. Its timeouts suit a busy machine.
apiVersion: v1
kind: Pod
metadata:
  name: etcd
  namespace: kube-system
  labels: {component: etcd, tier: control-plane}
  annotations: {kubeadm.kubernetes.io/etcd.advertise-client-urls: "https://{{.Address}}:2379"}
spec:
  hostNetwork: true
  priority: 2000001000
  priorityClassName: system-node-critical
  containers:
    - name: etcd
      image: {{.Image}}
      command:
        - etcd
        - --name={{.Name}}
        - --data-dir=/var/lib/etcd
        - --initial-cluster={{.Peers}}
        - --advertise-client-urls=https://{{.Address}}:2379
        - --initial-advertise-peer-urls=https://{{.Address}}:2380
        - --listen-client-urls=https://127.0.0.1:2379,https://{{.Address}}:2379
        - --listen-peer-urls=https://{{.Address}}:2380
        - --listen-metrics-urls=http://127.0.0.1:2381
        - --client-cert-auth=true
        - --trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt
        - --cert-file=/etc/kubernetes/pki/etcd/server.crt
        - --key-file=/etc/kubernetes/pki/etcd/server.key
        - --peer-client-cert-auth=true
        - --peer-trusted-ca-file=/etc/kubernetes/pki/etcd/ca.crt
        - --peer-cert-file=/etc/kubernetes/pki/etcd/peer.crt
        - --peer-key-file=/etc/kubernetes/pki/etcd/peer.key
        - --snapshot-count=10000
        - --heartbeat-interval=200
        - --election-timeout=2000
      livenessProbe:
        httpGet: {host: 127.0.0.1, port: 2381, path: /metrics}
        initialDelaySeconds: 10
        timeoutSeconds: 15
        failureThreshold: 8
      readinessProbe:
        httpGet: {host: 127.0.0.1, port: 2381, path: /health}
        periodSeconds: 1
        timeoutSeconds: 15
      volumeMounts:
        - {name: etcd-data, mountPath: /var/lib/etcd}
        - {name: etcd-certs, mountPath: /etc/kubernetes/pki/etcd}
  volumes:
    - {name: etcd-data, hostPath: {path: /var/lib/etcd, type: DirectoryOrCreate}}
    - {name: etcd-certs, hostPath: {path: /etc/kubernetes/pki/etcd, type: DirectoryOrCreate}}
