---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: zfspools.replank.dev
spec:
  group: replank.dev
  names:
    categories:
    - replank
    kind: ZFSPool
    listKind: ZFSPoolList
    plural: zfspools
    singular: zfspool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.node
      name: Node
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.health
      name: Health
      type: string
    - jsonPath: .status.capacity.usedPercent
      name: Used%
      type: integer
    - jsonPath: .status.readOnly
      name: ReadOnly
      type: boolean
    - jsonPath: .status.observedAt
      name: Observed
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.guid
      name: GUID
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ZFSPool is one ZFS pool on one node.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: ZFSPoolSpec is the desired state of a ZFS pool.
            properties:
              attach:
                description: |-
                  Attach is the Job that attaches retained disks to a new machine. The disk IDs are appended to its
                  command as arguments. REPLANK_NODE, REPLANK_MACHINE and REPLANK_ZONE describe the new machine, and
                  REPLANK_POOL names this ZFSPool. The Job may run more than once.
                properties:
                  command:
                    items:
                      type: string
                    maxItems: 1000
                    minItems: 1
                    type: array
                  envFromSecret:
                    description: EnvFromSecret names a Secret whose keys become environment
                      variables too.
                    type: string
                  image:
                    type: string
                  namespace:
                    type: string
                  serviceAccountName:
                    type: string
                required:
                - command
                - image
                - namespace
                type: object
              compression:
                default: "on"
                description: Compression is any value that ZFS on the node accepts,
                  such as lz4, zstd or "off".
                maxLength: 32
                pattern: ^[a-z][a-z0-9-]*$
                type: string
              deletionPolicy:
                default: Export
                description: DeletionPolicy says what deleting this object does to
                  the pool.
                enum:
                - Export
                - Destroy
                type: string
              diskIDs:
                additionalProperties:
                  description: ZFSDiskID is a cloud's ID of a disk.
                  maxLength: 1024
                  pattern: ^[A-Za-z0-9/][A-Za-z0-9_.:/()-]*$
                  type: string
                description: DiskIDs maps the path of each device to the cloud's ID
                  of its disk.
                maxProperties: 800
                type: object
              disks:
                default: Ephemeral
                description: Disks says whether the disks outlive their machine.
                enum:
                - Ephemeral
                - Retained
                type: string
              groups:
                description: Groups are the vdevs that hold the data. Adding a group
                  expands the pool.
                items:
                  description: ZFSGroup is one group of devices that holds data.
                  properties:
                    devices:
                      description: Devices are paths on the node. Changing one replaces
                        that disk.
                      items:
                        description: ZFSDevicePath is the absolute path of a disk,
                          a partition or a file.
                        maxLength: 255
                        pattern: ^(/[A-Za-z0-9_][A-Za-z0-9_.:@+=-]*)+$
                        type: string
                        x-kubernetes-validations:
                        - message: 'this name may be another disk''s after a boot:
                            use a path under /dev/disk/by-id'
                          rule: '!self.matches(''^/dev/(sd|vd|xvd|hd|nvme)[^/]*$'')'
                      maxItems: 24
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: set
                      x-kubernetes-validations:
                      - message: 'a group cannot grow or shrink: to expand the pool,
                          add a group'
                        rule: size(self) == size(oldSelf)
                      - message: replace one device of a group at a time
                        rule: size(self) != size(oldSelf) || self.filter(d, !(d in
                          oldSelf)).size() <= 1
                    name:
                      description: Name identifies the group in this spec. It is not
                        passed to ZFS.
                      maxLength: 40
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    type:
                      description: ZFSGroupType is the type of a vdev.
                      enum:
                      - Stripe
                      - Mirror
                      - RaidZ
                      - RaidZ2
                      maxLength: 6
                      type: string
                      x-kubernetes-validations:
                      - message: ZFS cannot change a group's type
                        rule: self == oldSelf
                  required:
                  - devices
                  - name
                  - type
                  type: object
                  x-kubernetes-validations:
                  - message: a Mirror needs at least 2 devices, a RaidZ 3 and a RaidZ2
                      4
                    rule: 'size(self.devices) >= (self.type == ''RaidZ2'' ? 4 : self.type
                      == ''RaidZ'' ? 3 : self.type == ''Mirror'' ? 2 : 1)'
                maxItems: 24
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: 'a group cannot be removed or renamed: its disks hold part
                    of the data'
                  rule: oldSelf.all(o, self.exists(g, g.name == o.name))
                - message: 'all groups need the same type and number of devices: ZFS
                    mixes them only by force, and the weakest would decide the pool''s
                    safety'
                  rule: self.all(g, g.type == self[0].type && (g.type == 'Stripe'
                    || size(g.devices) == size(self[0].devices)))
                - message: a device cannot be in two groups
                  rule: self.all(g, g.devices.all(d, self.exists_one(h, d in h.devices)))
              guid:
                description: GUID identifies an existing pool to adopt. If it is set,
                  the pool is imported and never created.
                maxLength: 20
                pattern: ^[1-9][0-9]*$
                type: string
              log:
                description: Log is the vdev for the ZFS intent log.
                properties:
                  devices:
                    description: Devices are paths on the node. Changing one replaces
                      that disk.
                    items:
                      description: ZFSDevicePath is the absolute path of a disk, a
                        partition or a file.
                      maxLength: 255
                      pattern: ^(/[A-Za-z0-9_][A-Za-z0-9_.:@+=-]*)+$
                      type: string
                      x-kubernetes-validations:
                      - message: 'this name may be another disk''s after a boot: use
                          a path under /dev/disk/by-id'
                        rule: '!self.matches(''^/dev/(sd|vd|xvd|hd|nvme)[^/]*$'')'
                    maxItems: 24
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                    x-kubernetes-validations:
                    - message: 'a group cannot grow or shrink: to expand the pool,
                        add a group'
                      rule: size(self) == size(oldSelf)
                    - message: replace one device of a group at a time
                      rule: size(self) != size(oldSelf) || self.filter(d, !(d in oldSelf)).size()
                        <= 1
                  type:
                    description: ZFSGroupType is the type of a vdev.
                    enum:
                    - Stripe
                    - Mirror
                    - RaidZ
                    - RaidZ2
                    maxLength: 6
                    type: string
                    x-kubernetes-validations:
                    - message: ZFS cannot change a group's type
                      rule: self == oldSelf
                required:
                - devices
                - type
                type: object
                x-kubernetes-validations:
                - message: ZFS keeps a log only on a Stripe or a Mirror
                  rule: self.type in ['Stripe', 'Mirror']
                - message: a Mirror needs at least 2 devices, a RaidZ 3 and a RaidZ2
                    4
                  rule: 'size(self.devices) >= (self.type == ''RaidZ2'' ? 4 : self.type
                    == ''RaidZ'' ? 3 : self.type == ''Mirror'' ? 2 : 1)'
              node:
                description: Node is the node on which the pool is first created or
                  imported. status.node is the current node.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: 'node cannot change: to move the pool, set the annotation
                    replank.dev/node'
                  rule: self == oldSelf
              poolName:
                description: PoolName is the pool's name in ZFS, which a StorageClass
                  gives as poolname.
                maxLength: 63
                pattern: ^[A-Za-z][A-Za-z0-9_.-]*$
                type: string
                x-kubernetes-validations:
                - message: ZFS reserves this name
                  rule: '!self.matches(''^(mirror|raidz|draid|spare|c[0-9]|log$)'')'
                - message: 'poolName cannot change: volumes refer to it'
                  rule: self == oldSelf
              readOnlyThreshold:
                default: 85
                description: |-
                  ReadOnlyThreshold is the percentage in use at which the pool's datasets and
                  volumes become read-only. 100 turns that off.
                format: int32
                maximum: 100
                minimum: 1
                type: integer
            required:
            - groups
            - node
            - poolName
            type: object
            x-kubernetes-validations:
            - message: 'guid cannot change: declare another ZFSPool for another pool'
              rule: has(self.guid) == has(oldSelf.guid) && (!has(self.guid) || self.guid
                == oldSelf.guid)
            - message: the log group cannot be removed
              rule: has(self.log) || !has(oldSelf.log)
            - message: a device cannot be both in the log and in a group
              rule: '!has(self.log) || self.log.devices.all(d, self.groups.all(g,
                !(d in g.devices)))'
            - message: 'disks: Retained needs diskIDs, for the cloud to confirm, and
                attach, the Job that attaches them to the next machine'
              rule: self.disks != 'Retained' || (has(self.attach) && has(self.diskIDs))
          status:
            description: ZFSPoolStatus is the observed state of a ZFS pool.
            properties:
              bootID:
                description: |-
                  BootID is the node's boot id at that time. A status from an earlier boot does not show that the pool
                  is imported.
                type: string
              capacity:
                description: ZFSCapacity is the space that is available to datasets,
                  excluding parity.
                properties:
                  freeBytes:
                    description: FreeBytes is the space that is still free.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  totalBytes:
                    description: TotalBytes is the usable size of the pool.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  usedBytes:
                    description: UsedBytes is the space in use.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                  usedPercent:
                    description: UsedPercent is UsedBytes as a percentage of TotalBytes.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                required:
                - freeBytes
                - totalBytes
                - usedBytes
                - usedPercent
                type: object
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              devices:
                description: Devices are the pool's members, as ZFS names them.
                items:
                  description: ZFSDeviceStatus is one member of a pool.
                  properties:
                    path:
                      type: string
                    state:
                      type: string
                  required:
                  - path
                  - state
                  type: object
                maxItems: 100000
                type: array
              guid:
                description: GUID is the pool's identity. Once it is set, the pool
                  is never created again.
                type: string
              health:
                description: Health is the state that ZFS reports, such as ONLINE
                  or DEGRADED, or else UNKNOWN.
                type: string
              machine:
                description: |-
                  Machine is the system UUID and the provider ID of the machine that imported the
                  pool. It is empty once the pool is exported.
                type: string
              missingVolumes:
                description: MissingVolumes lists the volumes that the pool used to
                  have, and that an import did not find.
                items:
                  type: string
                maxItems: 100000
                type: array
              node:
                description: Node is the only node that may have the pool imported.
                type: string
              observedAt:
                description: |-
                  ObservedAt is when an agent last read the pool's state from ZFS. If that is more than three minutes
                  ago, the other fields count as unknown.
                format: date-time
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              phase:
                description: |-
                  ZFSPhase is the lifecycle state of a pool. A phase that names an action is stored before that action
                  starts.
                enum:
                - Pending
                - Creating
                - Importing
                - Imported
                - Exported
                - Lost
                - Destroying
                type: string
              readOnly:
                description: ReadOnly means that the datasets were made read-only
                  because of spec.readOnlyThreshold.
                type: boolean
              readOnlyAt:
                description: ReadOnlyAt holds the threshold and the pool's size at
                  the time that ReadOnly was set.
                properties:
                  threshold:
                    description: Threshold is the value of spec.readOnlyThreshold.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  totalBytes:
                    description: TotalBytes is the usable size of the pool.
                    format: int64
                    maximum: 9007199254740991
                    minimum: 0
                    type: integer
                required:
                - threshold
                - totalBytes
                type: object
              resilverPercent:
                description: ResilverPercent is set while ZFS copies data to a new
                  or returned disk.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              volumes:
                description: |-
                  Volumes lists the pool's datasets and zvols, except the dataset that reserves space. The root
                  dataset is listed only if it holds data.
                items:
                  type: string
                maxItems: 100000
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
