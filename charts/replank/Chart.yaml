apiVersion: v2
name: replank
description: Replaces and reboots the machines under a running Kubernetes cluster without losing data
type: application
version: 0.1.0
appVersion: v0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [nodes, upgrade, reboot, drain, storage]
