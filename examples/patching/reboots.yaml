# Reboots the nodes that have /var/run/reboot-required, on weekday nights. It needs
# no cloud, but the chart's value nodePods.enabled.
apiVersion: replank.dev/v1alpha1
kind: WorkerPool
metadata:
  name: linux
spec:
  nodeSelector:
    kubernetes.io/os: linux
  reboot:
    period: 1h
  policy:
    maxUnavailable: 1
    windows:
      - {days: [Mon, Tue, Wed, Thu], start: "22:00", end: "04:00", timeZone: Europe/Berlin}
