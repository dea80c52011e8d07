# Keeps a node out of service until this object is deleted. Touch the node only
# after `kubectl wait nodehold/node-1 --for=condition=Ready`.
apiVersion: replank.dev/v1alpha1
kind: NodeHold
metadata:
  name: node-1
spec:
  node: node-1
  reason: Replacing a fan
