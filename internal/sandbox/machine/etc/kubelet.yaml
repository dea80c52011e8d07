apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  x509: {clientCAFile: /etc/sandbox/ca.crt}
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
# There is no name server. At this address, a lookup fails at once.
clusterDNS: [127.0.0.1]
failSwapOn: false
staticPodPath: /etc/kubernetes/manifests
# Root in a container may lack the rights that the defaults need.
oomScoreAdj: 0
maxOpenFiles: 20000
# The disk is the real machine's, and an image that is removed cannot be pulled again.
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: 0%}
