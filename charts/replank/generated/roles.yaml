---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: agent
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - list
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - zfspools.replank.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - replank.dev
  resources:
  - zfspools
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - replank.dev
  resources:
  - zfspools/status
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: check-claims
rules:
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - delete
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: check-jobs
rules:
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: check-probe
rules:
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - create
  - delete
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cluster-api
rules:
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - clusters
  verbs:
  - get
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinedeployments
  verbs:
  - create
  - delete
  - get
  - list
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machines
  verbs:
  - delete
  - list
  - patch
- apiGroups:
  - cluster.x-k8s.io
  resources:
  - machinesets
  verbs:
  - list
  - patch
- apiGroups:
  - infrastructure.cluster.x-k8s.io
  resources:
  - awsmachinetemplates
  - azuremachinetemplates
  - dockermachinetemplates
  - gcpmachinetemplates
  - hcloudmachinetemplates
  - ibmvpcmachinetemplates
  - kubevirtmachinetemplates
  - metal3machinetemplates
  - nutanixmachinetemplates
  - openstackmachinetemplates
  - proxmoxmachinetemplates
  - vspheremachinetemplates
  verbs:
  - get
- apiGroups:
  - vmware.infrastructure.cluster.x-k8s.io
  resources:
  - vspheremachinetemplates
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: controller
rules:
- apiGroups:
  - ""
  resourceNames:
  - replank-cstor
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - replank-mayastor
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resourceNames:
  - replank-portworx
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  - pods
  - services
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingwebhookconfigurations
  verbs:
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - clusteraddons.replank.dev
  - nodeholds.replank.dev
  - nodereplacements.replank.dev
  - noderolls.replank.dev
  - workerpools.replank.dev
  - zfspools.replank.dev
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - apps
  resources:
  - daemonsets
  - deployments
  - replicasets
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments/scale
  verbs:
  - update
- apiGroups:
  - autoscaling
  resources:
  - horizontalpodautoscalers
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - list
  - watch
- apiGroups:
  - ceph.rook.io
  resources:
  - cephclusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - core.libopenstorage.org
  resources:
  - storageclusters
  verbs:
  - list
- apiGroups:
  - core.libopenstorage.org
  resources:
  - storagenodes
  verbs:
  - list
  - watch
- apiGroups:
  - cstor.openebs.io
  resources:
  - cstorpoolinstances
  - cstorvolumeconfigs
  - cstorvolumereplicas
  - cstorvolumes
  verbs:
  - list
  - watch
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - kadalu-operator.storage
  resources:
  - kadalustorages
  verbs:
  - list
- apiGroups:
  - longhorn.io
  resources:
  - backingimages
  - instancemanagers
  - volumeattachments
  verbs:
  - list
- apiGroups:
  - longhorn.io
  resources:
  - engines
  verbs:
  - list
  - watch
- apiGroups:
  - longhorn.io
  resources:
  - nodes
  verbs:
  - delete
  - list
  - patch
  - watch
- apiGroups:
  - longhorn.io
  resources:
  - replicas
  verbs:
  - delete
  - list
  - watch
- apiGroups:
  - longhorn.io
  resources:
  - settings
  verbs:
  - list
  - patch
- apiGroups:
  - longhorn.io
  resources:
  - volumes
  verbs:
  - list
  - patch
  - watch
- apiGroups:
  - openebs.io
  resources:
  - diskpools
  - jivavolumes
  verbs:
  - list
- apiGroups:
  - piraeus.io
  resources:
  - linstorclusters
  - linstorsatellites
  verbs:
  - list
- apiGroups:
  - piraeus.linbit.com
  resources:
  - linstorsatellitesets
  verbs:
  - list
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
- apiGroups:
  - replank.dev
  resources:
  - clusteraddons
  - workerpools
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - replank.dev
  resources:
  - clusteraddons/status
  verbs:
  - patch
- apiGroups:
  - replank.dev
  resources:
  - nodeholds
  verbs:
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - replank.dev
  resources:
  - nodeholds/status
  - nodereplacements/status
  - noderolls/finalizers
  - noderolls/status
  - workerpools/status
  - zfspools/status
  verbs:
  - update
- apiGroups:
  - replank.dev
  resources:
  - nodereplacements
  verbs:
  - create
  - get
  - list
  - patch
  - watch
- apiGroups:
  - replank.dev
  resources:
  - noderolls
  verbs:
  - create
  - delete
  - get
  - list
  - patch
  - watch
- apiGroups:
  - replank.dev
  resources:
  - zfspools
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - seaweed.seaweedfs.com
  resources:
  - seaweeds
  verbs:
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - csidrivers
  verbs:
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - volumeattachments
  verbs:
  - list
  - watch
- apiGroups:
  - storageos.com
  resources:
  - storageosclusters
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: guard
rules:
- apiGroups:
  - admissionregistration.k8s.io
  resourceNames:
  - replank-guard
  resources:
  - validatingwebhookconfigurations
  verbs:
  - delete
  - get
  - update
- apiGroups:
  - karpenter.sh
  resources:
  - nodeclaims
  verbs:
  - create
  - list
  - patch
- apiGroups:
  - karpenter.sh
  resources:
  - nodepools
  verbs:
  - list
- apiGroups:
  - replank.dev
  resources:
  - nodeholds
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: guard-certificate
rules:
- apiGroups:
  - ""
  resourceNames:
  - replank-guard
  resources:
  - secrets
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-pods
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: operator
rules:
- apiGroups:
  - replank.dev
  resources:
  - nodeholds
  - noderolls
  - workerpools
  verbs:
  - create
  - delete
  - patch
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: storage-ceph
rules:
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - delete
  - get
- apiGroups:
  - ""
  resources:
  - pods/exec
  verbs:
  - create
  - get
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - delete
  - list
  - patch
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - delete
  - list
- apiGroups:
  - ceph.rook.io
  resources:
  - cephclusters
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: storage-cstor
rules:
- apiGroups:
  - cstor.openebs.io
  resources:
  - cstorvolumeconfigs
  - cstorvolumereplicas
  verbs:
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: storage-mayastor
rules:
- apiGroups:
  - ""
  resources:
  - persistentvolumeclaims
  verbs:
  - delete
  - patch
- apiGroups:
  - ""
  resources:
  - pods/proxy
  verbs:
  - create
  - delete
  - get
- apiGroups:
  - ""
  resources:
  - services/proxy
  verbs:
  - delete
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: storage-portworx
rules:
- apiGroups:
  - ""
  resources:
  - pods/exec
  verbs:
  - create
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: viewer
rules:
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - replank
  resources:
  - leases
  verbs:
  - get
- apiGroups:
  - karpenter.sh
  resources:
  - nodeclaims
  - nodepools
  verbs:
  - list
- apiGroups:
  - networking.k8s.io
  resources:
  - ingresses
  verbs:
  - list
- apiGroups:
  - replank.dev
  resources:
  - clusteraddons
  - nodeholds
  - nodereplacements
  - noderolls
  - workerpools
  - zfspools
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - upgrade.cattle.io
  resources:
  - plans
  verbs:
  - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: zfs
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - list
  - patch
- apiGroups:
  - ""
  resources:
  - persistentvolumes
  - pods
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - replank.dev
  resources:
  - zfspools
  verbs:
  - patch
- apiGroups:
  - replank.dev
  resources:
  - zfspools/status
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: controller
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - iks-ca-configmap
  resources:
  - configmaps
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - replank
  resources:
  - leases
  verbs:
  - get
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: storage-cstor
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - replank-cstor
  resources:
  - configmaps
  verbs:
  - delete
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: storage-mayastor
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - replank-mayastor
  resources:
  - configmaps
  verbs:
  - delete
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: storage-portworx
  namespace: kube-system
rules:
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - replank-portworx
  resources:
  - configmaps
  verbs:
  - delete
  - update
