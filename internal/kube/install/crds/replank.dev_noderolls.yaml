---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: noderolls.replank.dev
spec:
  group: replank.dev
  names:
    categories:
    - replank
    kind: NodeRoll
    listKind: NodeRollList
    plural: noderolls
    shortNames:
    - roll
    singular: noderoll
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.pools
      name: Pools
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.done
      name: Done
      type: integer
    - jsonPath: .status.total
      name: Total
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=='Ready')].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeRoll is one run of replacing machines, or of maintaining
          them in place, over one or more pools.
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
            description: NodeRollSpec says what to replace, and how carefully.
            properties:
              abort:
                description: |-
                  Abort ends the roll. A replacement finishes if the request to delete its machine may have been sent.
                  All other replacements are undone.
                type: boolean
              acceptedLosses:
                description: |-
                  AcceptedLosses binds entries of overrides.acceptDataLoss to the machine and the volumes that a plan
                  showed. An entry that is not listed here is bound when the roll first sees it. If the roll keeps the
                  disks of its nodes, the entries are those of overrides.acceptOutage.
                items:
                  description: |-
                    AcceptedLoss binds one entry of overrides.acceptDataLoss to a machine and a list of volumes. The entry
                    never covers another machine or another volume.
                  properties:
                    entry:
                      description: Entry is the entry of overrides.acceptDataLoss.
                      maxLength: 1024
                      type: string
                    losses:
                      description: 'Losses lists the volumes whose data may be lost,
                        each as STORAGE: VOLUME.'
                      items:
                        maxLength: 1024
                        type: string
                      maxItems: 20000
                      type: array
                    machine:
                      description: |-
                        Machine is the cloud's ID of the machine. It is empty if the entry matched no machine that was to be
                        replaced. The entry then covers nothing.
                      maxLength: 1024
                      type: string
                  required:
                  - entry
                  type: object
                maxItems: 5000
                type: array
              goal:
                default: {}
                description: Goal says what new machines run. The default is the pool's
                  current configuration.
                properties:
                  capacity:
                    description: Capacity is how machines are bought.
                    enum:
                    - OnDemand
                    - Spot
                    type: string
                  image:
                    description: Image is the operating system or machine image.
                    maxLength: 1024
                    type: string
                  machineType:
                    description: MachineType is the cloud's name for the size of a
                      machine.
                    maxLength: 253
                    type: string
                  maxPrice:
                    description: MaxPrice is the most to pay for an hour of a spot
                      machine, such as "0.12".
                    pattern: ^[0-9]{1,6}(\.[0-9]{1,6})?$
                    type: string
                  template:
                    description: Template is the launch or instance template.
                    maxLength: 1024
                    type: string
                  version:
                    description: Version is the Kubernetes version.
                    maxLength: 64
                    type: string
                type: object
                x-kubernetes-validations:
                - message: the goal of a roll cannot change
                  rule: self == oldSelf
              inPlace:
                description: InPlace reboots, maintains or holds the nodes instead
                  of replacing them.
                properties:
                  due:
                    description: Due lists the nodes that have asked for a reboot.
                      They are the targets, unless spec.targets chooses.
                    items:
                      description: DueNode is a node that has asked for a reboot.
                      properties:
                        bootID:
                          description: BootID is the boot in which the node asked.
                            A node that has rebooted since is left alone.
                          maxLength: 64
                          type: string
                        node:
                          maxLength: 253
                          type: string
                      required:
                      - bootID
                      - node
                      type: object
                    maxItems: 5000
                    minItems: 1
                    type: array
                    x-kubernetes-validations:
                    - message: the nodes of a roll cannot change; spec.skip leaves
                        a node out
                      rule: self == oldSelf
                  exec:
                    description: Exec has `replank maintain --exec` run a command
                      for each node.
                    properties:
                      digest:
                        description: Digest is the SHA-256 of the command, by which
                          that process recognizes its roll.
                        maxLength: 64
                        pattern: ^[0-9a-f]{64}$
                        type: string
                    required:
                    - digest
                    type: object
                  expectReboot:
                    description: ExpectReboot means that a node is done only once
                      it has a new boot ID. Reboot implies it.
                    type: boolean
                  expectVersion:
                    description: |-
                      ExpectVersion means that a node is done only once its kubelet or its operating system has this
                      version. A node that has it already is left alone.
                    maxLength: 64
                    pattern: ^v?[0-9][0-9A-Za-z.+_-]*$
                    type: string
                  hold:
                    description: Hold keeps each node out of service until the roll
                      is aborted. A NodeHold creates such a roll.
                    properties:
                      drainer:
                        description: Drainer names another tool that drains the node.
                          The roll then only waits for storage.
                        maxLength: 512
                        type: string
                      remove:
                        description: Remove means that the node may lose its disks,
                          so its data is moved off first.
                        type: boolean
                    type: object
                    x-kubernetes-validations:
                    - message: what a roll does to its nodes cannot change
                      rule: self == oldSelf
                  job:
                    description: Job runs an image on each node, as system-upgrade-controller
                      does.
                    properties:
                      args:
                        description: Args replace the image's default arguments.
                        items:
                          maxLength: 16384
                          type: string
                        maxItems: 100
                        type: array
                      image:
                        maxLength: 1024
                        minLength: 1
                        type: string
                    required:
                    - image
                    type: object
                  namespace:
                    description: Namespace is where the pods of Reboot and Job run.
                      The default is kube-system.
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                    type: string
                  nodes:
                    description: Nodes narrows the selection to the nodes with these
                      names.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 5000
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                    x-kubernetes-validations:
                    - message: the nodes of a roll cannot change; spec.skip leaves
                        a node out
                      rule: self == oldSelf
                  reboot:
                    description: Reboot reboots each node from a privileged pod.
                    properties:
                      image:
                        description: Image must have sh and nsenter. The default is
                          busybox.
                        maxLength: 1024
                        type: string
                    type: object
                  selector:
                    description: |-
                      Selector is a label selector, as kubectl takes it, for the nodes that the roll's limits count. An
                      empty one selects every node.
                    maxLength: 4096
                    type: string
                required:
                - selector
                type: object
                x-kubernetes-validations:
                - message: set only one of reboot, job, exec and hold
                  rule: '[has(self.reboot), has(self.job), has(self.exec), has(self.hold)].filter(x,
                    x).size() <= 1'
                - message: what a roll does to its nodes cannot change
                  rule: has(self.reboot) == has(oldSelf.reboot) && has(self.job) ==
                    has(oldSelf.job) && has(self.exec) == has(oldSelf.exec) && has(self.hold)
                    == has(oldSelf.hold)
                - message: the nodes of a roll cannot change; spec.skip leaves a node
                    out
                  rule: self.selector == oldSelf.selector && has(self.nodes) == has(oldSelf.nodes)
                    && has(self.due) == has(oldSelf.due)
              migration:
                description: Migration moves all workloads to another pool, instead
                  of replacing machines one by one.
                properties:
                  keepName:
                    description: |-
                      KeepName makes To a temporary pool. Once the old pool is deleted, a pool of the same name is created
                      as a copy of To, and the workloads move back to it.
                    type: boolean
                  keepOld:
                    description: |-
                      KeepOld leaves the old pool's machines drained and cordoned, instead of
                      deleting the pool.
                    type: boolean
                  to:
                    description: To names the new pool. If no pool has this name,
                      it is created as a copy of the old pool.
                    maxLength: 253
                    minLength: 1
                    type: string
                required:
                - to
                type: object
                x-kubernetes-validations:
                - message: only keepOld can change during a migration
                  rule: self.to == oldSelf.to
                - message: only keepOld can change during a migration
                  rule: (has(self.keepName) && self.keepName) == (has(oldSelf.keepName)
                    && oldSelf.keepName)
                - message: 'set keepOld or keepName, not both: the old pool has to
                    go before its name is free'
                  rule: '!(has(self.keepOld) && self.keepOld && has(self.keepName)
                    && self.keepName)'
              overrides:
                description: Overrides holds the user's consents to losses that would
                  otherwise block the roll.
                properties:
                  acceptDataLoss:
                    description: |-
                      AcceptDataLoss names nodes that may be deleted together with the replicas that cannot be moved off
                      them. Each entry is bound once, to one machine and to the volumes that are at risk on it at that
                      time. If more volumes become at risk, replank prints another entry for them, as NODE@CODE.
                    items:
                      type: string
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-type: set
                  acceptOutage:
                    description: |-
                      AcceptOutage names nodes that may be stopped in place although a volume then stops serving pods on
                      other nodes. It gives up no data. Its entries are bound as those of AcceptDataLoss are.
                    items:
                      type: string
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-type: set
                  allowPods:
                    description: |-
                      AllowPods names pods, as NAMESPACE/NAME, that may be evicted although they lose data, have no
                      controller, or ask not to be disrupted. Each entry also covers the pods that the same workload
                      creates later in the roll.
                    items:
                      pattern: ^[^/]+/[^/]+$
                      type: string
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-type: set
                  deleteEmptyDirData:
                    description: |-
                      DeleteEmptyDirData lets every pod lose its emptyDir and ephemeral
                      volumes, unless it serves PersistentVolumes from them.
                    type: boolean
                type: object
              paused:
                description: |-
                  Paused stops every replacement at its current step, except those whose machine is already being
                  deleted.
                type: boolean
              policy:
                description: Policy sets the limits and the pace. It may change during
                  the roll.
                properties:
                  canary:
                    description: Canary is how many nodes are replaced first, before
                      any others start. The default is 1.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  checks:
                    description: Checks are user-defined conditions, for example for
                      applications that replicate their own data.
                    items:
                      description: |-
                        Check is a user-defined condition. It is retried until it passes or the step times out. A check is also
                        a lock, which a node takes when its drain starts.
                      properties:
                        http:
                          description: |-
                            HTTPCheck passes if a request gets a 2xx response. The request has the headers Replank-Node,
                            Replank-Machine, Replank-Zone, Replank-Pool, Replank-Roll and Replank-Moment.
                          properties:
                            method:
                              description: Method is GET by default.
                              enum:
                              - GET
                              - POST
                              type: string
                            url:
                              maxLength: 2048
                              pattern: ^https?://
                              type: string
                          required:
                          - url
                          type: object
                        job:
                          description: |-
                            JobCheck passes if a Job succeeds. The Job gets the environment variables REPLANK_NODE, REPLANK_MACHINE,
                            REPLANK_ZONE, REPLANK_POOL, REPLANK_ROLL and REPLANK_MOMENT.
                          properties:
                            command:
                              items:
                                type: string
                              maxItems: 1000
                              minItems: 1
                              type: array
                            envFromSecret:
                              description: EnvFromSecret names a Secret whose keys
                                become environment variables too.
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
                        maxParallel:
                          description: |-
                            MaxParallel is how many nodes may hold the check's lock at once, across all rolls. A node holds it
                            from the start of its drain until its replacement is done. The default is 1.
                          format: int32
                          maximum: 10000
                          minimum: 1
                          type: integer
                        name:
                          maxLength: 40
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        objects:
                          description: ObjectsCheck passes if at least one object
                            matches, and an expression over the objects is true.
                          properties:
                            apiVersion:
                              type: string
                            expression:
                              description: |-
                                Expression is written in CEL. It can use the list `objects`, and the strings `node`, `machine`,
                                `zone`, `pool`, `roll` and `moment`.
                              maxLength: 4096
                              type: string
                            kind:
                              type: string
                            namespace:
                              description: Namespace is empty for all namespaces.
                              type: string
                            selector:
                              description: |-
                                A label selector is a label query over a set of resources. The result of matchLabels and
                                matchExpressions are ANDed. An empty label selector matches all objects. A null
                                label selector matches no objects.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - apiVersion
                          - expression
                          - kind
                          type: object
                        when:
                          description: When lists the points in each replacement at
                            which the check must pass.
                          items:
                            description: Moment is a point in a replacement at which
                              checks run.
                            enum:
                            - BeforeDrain
                            - BeforeDeletion
                            - AfterRecovery
                            type: string
                          maxItems: 3
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - name
                      - when
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of objects, http and job
                        rule: '[has(self.objects), has(self.http), has(self.job)].filter(x,
                          x).size() == 1'
                    maxItems: 20
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  consents:
                    description: |-
                      Consents allow pods to be evicted despite a risk, by workload or by namespace. `replank plan POOL -o
                      policy` prints the consents that a roll needs.
                    items:
                      description: |-
                        Consent allows a roll to evict the pods of a workload, or of a whole namespace, despite the listed
                        risks. It does not name pods, so it stays valid for later rolls.
                      properties:
                        accept:
                          description: Accept lists the risks that are accepted.
                          items:
                            description: Risk is a possible harm of evicting a pod.
                            enum:
                            - DataLoss
                            - NoController
                            - Disruption
                            - JobFailure
                            - ServedVolumeLoss
                            - Pending
                            - MovedByOperator
                            type: string
                          maxItems: 7
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        namespace:
                          maxLength: 63
                          minLength: 1
                          type: string
                        volumes:
                          description: Volumes limits DataLoss to the pod volumes
                            with these names. The default is all volumes.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: set
                        workload:
                          description: |-
                            Workload is KIND/NAME, such as Deployment/cart. A NAME of * is every
                            workload of that kind. The default is every workload in the namespace.
                          maxLength: 320
                          pattern: ^[^/]+/[^/]+$
                          type: string
                      required:
                      - accept
                      - namespace
                      type: object
                    maxItems: 2000
                    type: array
                  deadAfter:
                    description: |-
                      DeadAfter is how long a node must be continuously NotReady to count as dead. Until then, the roll
                      waits for the node. The default is 5m.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 5m, and more than 0. The
                        largest unit is h, so a day is 24h
                      rule: '!self.contains(''d'') && duration(self) > duration(''0s'')'
                    - message: must be at most 876000h, which is 100 years
                      rule: self.contains('d') || duration(self) <= duration('876000h')
                  deregistrationDelay:
                    description: |-
                      DeregistrationDelay is how long load balancers get to deregister a node before it is deleted, if a
                      Service sends traffic to nodes. The default is 1m, or the longest delay that the annotations of such
                      a Service declare.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 1m, and not negative. The
                        largest unit is h, so a day is 24h
                      rule: '!self.contains(''d'') && duration(self) >= duration(''0s'')'
                    - message: must be at most 876000h, which is 100 years
                      rule: self.contains('d') || duration(self) <= duration('876000h')
                  ignoreHealthChecks:
                    description: |-
                      IgnoreHealthChecks names health checks of the storage system that the roll does not wait for. The
                      roll always waits for missing replicas.
                    items:
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: set
                  maxNodeAge:
                    description: MaxNodeAge is the age above which a node counts as
                      outdated. The default is no limit.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 720h, and more than 0. The
                        largest unit is h, so a day is 24h
                      rule: '!self.contains(''d'') && duration(self) > duration(''0s'')'
                    - message: must be at most 876000h, which is 100 years
                      rule: self.contains('d') || duration(self) <= duration('876000h')
                  maxParallel:
                    description: MaxParallel limits the number of replacements in
                      progress. The default, 0, means no limit.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  maxSurge:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxSurge is how many machines may exist above the starting size: a
                      number, or a percentage rounded up. The default is 10%, rounded up to the
                      step by which the pool grows.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, or a percentage from 0% to
                        100%
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[0-9]{1,2})%$'')'
                    - message: must be at most 2147483647
                      rule: type(self) != int || self <= 2147483647
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxUnavailable is how far the nodes that are Ready, schedulable and not
                      draining may fall below the starting size: a number, or a percentage
                      rounded down. The default is 0. In place it is 10%, and a percentage allows at least one node.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, or a percentage from 0% to
                        100%
                      rule: 'type(self) == int ? self >= 0 : self.matches(''^(100|[0-9]{1,2})%$'')'
                    - message: must be at most 2147483647
                      rule: type(self) != int || self <= 2147483647
                  probe:
                    description: |-
                      Probe tests storage on the first new node of each pool before anything relies on that node. It attaches
                      a volume there, writes to it and reads it back.
                    properties:
                      image:
                        description: Image needs sh, sync and cat. The default is
                          busybox.
                        type: string
                      namespace:
                        description: Namespace is where the PersistentVolumeClaim
                          and the Job are created. The default is "default".
                        type: string
                      storageClass:
                        minLength: 1
                        type: string
                    required:
                    - storageClass
                    type: object
                  quorumCheck:
                    description: |-
                      QuorumCheck names the check that passes only while etcd has all its members. It lets control-plane
                      nodes be stopped where replank cannot read that itself.
                    maxLength: 40
                    type: string
                  remoteStorage:
                    description: |-
                      RemoteStorage names CSI drivers and external Ceph clusters that keep no data on the nodes. A driver
                      that replank does not know blocks the roll until it is listed here.
                    items:
                      maxLength: 320
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: set
                  replicatedClaims:
                    description: |-
                      ReplicatedClaims allows nodes to be replaced although they hold local volumes, because an
                      application replicates the data on those volumes.
                    items:
                      description: |-
                        ReplicatedClaims declares that an application replicates the data of some PersistentVolumeClaims on
                        local disks. Nodes that hold such claims of the same namespace are replaced one at a time.
                      properties:
                        check:
                          description: |-
                            Check names the check that passes when the application has all its replicas. It must run both
                            BeforeDrain and AfterRecovery.
                          maxLength: 40
                          type: string
                        deleteStranded:
                          description: |-
                            DeleteStranded allows each PersistentVolumeClaim to be deleted once its machine is gone, so that the
                            application creates a new one.
                          type: boolean
                        name:
                          description: Name is the name of a PersistentVolumeClaim.
                            A * matches any text.
                          pattern: ^[-a-z0-9.*]+$
                          type: string
                        namespace:
                          type: string
                      required:
                      - check
                      - deleteStranded
                      - name
                      - namespace
                      type: object
                      x-kubernetes-validations:
                      - message: 'a claim cannot outlive its disk: set deleteStranded
                          to true to consent to its deletion'
                        rule: self.deleteStranded
                    maxItems: 20
                    type: array
                  settle:
                    description: Settle is how long a new node must stay healthy before
                      the roll relies on it. The default is 30s.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 30s, and not negative. The
                        largest unit is h, so a day is 24h
                      rule: '!self.contains(''d'') && duration(self) >= duration(''0s'')'
                    - message: must be at most 876000h, which is 100 years
                      rule: self.contains('d') || duration(self) <= duration('876000h')
                  soak:
                    description: |-
                      Soak is how long the new nodes that replaced the canaries must stay healthy before the other
                      replacements start. The default is 5m.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 5m, and not negative. The
                        largest unit is h, so a day is 24h
                      rule: '!self.contains(''d'') && duration(self) >= duration(''0s'')'
                    - message: must be at most 876000h, which is 100 years
                      rule: self.contains('d') || duration(self) <= duration('876000h')
                  stepTimeout:
                    description: |-
                      StepTimeout is how long each step may take. While data is being copied, it is how long the copy may
                      make no progress. The default is 20m.
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 20m, and more than 0. The
                        largest unit is h, so a day is 24h
                      rule: '!self.contains(''d'') && duration(self) > duration(''0s'')'
                    - message: must be at most 876000h, which is 100 years
                      rule: self.contains('d') || duration(self) <= duration('876000h')
                  windows:
                    description: |-
                      Windows are the times at which a replacement or a drain may start. A drain
                      that has started finishes. The default is any time.
                    items:
                      description: Window is a time of the week or of the month at
                        which maintenance may start.
                      properties:
                        days:
                          description: Days are the days of the week on which the
                            window opens. The default is every day.
                          items:
                            description: Weekday is a day of the week.
                            enum:
                            - Mon
                            - Tue
                            - Wed
                            - Thu
                            - Fri
                            - Sat
                            - Sun
                            type: string
                          maxItems: 7
                          type: array
                          x-kubernetes-list-type: set
                        daysOfMonth:
                          description: |-
                            DaysOfMonth limits the window to these dates. -1 is the last day of the month. If Days is set too, a
                            date must also fall on one of those days.
                          items:
                            format: int32
                            maximum: 31
                            minimum: -31
                            type: integer
                            x-kubernetes-validations:
                            - message: the first day of a month is 1, and the last
                                is -1
                              rule: self != 0
                          maxItems: 62
                          type: array
                          x-kubernetes-list-type: set
                        end:
                          description: End is the local time at which the window closes.
                            A time before Start is on the next day.
                          maxLength: 5
                          pattern: ^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$
                          type: string
                        start:
                          description: Start is the local time at which the window
                            opens, such as "22:00".
                          maxLength: 5
                          pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                          type: string
                        timeZone:
                          description: TimeZone is a name such as Europe/Berlin. The
                            default is UTC.
                          maxLength: 64
                          type: string
                        weeks:
                          description: |-
                            Weeks limits Days to some of their occurrences in each month: [Second] with
                            [Tue] is the second Tuesday. The default is every week.
                          items:
                            description: Week is one occurrence of a weekday in its
                              month.
                            enum:
                            - First
                            - Second
                            - Third
                            - Fourth
                            - Last
                            type: string
                          maxItems: 5
                          type: array
                          x-kubernetes-list-type: set
                      required:
                      - end
                      - start
                      type: object
                      x-kubernetes-validations:
                      - message: start and end must differ; a whole day is 00:00 to
                          24:00
                        rule: self.start != self.end
                      - message: weeks needs days, and cannot be combined with daysOfMonth
                        rule: '!has(self.weeks) || size(self.weeks) == 0 || (has(self.days)
                          && size(self.days) > 0 && !has(self.daysOfMonth))'
                    maxItems: 20
                    type: array
                type: object
                x-kubernetes-validations:
                - message: replicated claims need a check of the name that they give,
                    run both BeforeDrain and AfterRecovery
                  rule: '!has(self.replicatedClaims) || self.replicatedClaims.all(r,
                    has(self.checks) && self.checks.exists(c, c.name == r.check &&
                    ''BeforeDrain'' in c.when && ''AfterRecovery'' in c.when))'
                - message: quorumCheck needs a check of that name, run both BeforeDrain
                    and AfterRecovery
                  rule: '!has(self.quorumCheck) || (has(self.checks) && self.checks.exists(c,
                    c.name == self.quorumCheck && ''BeforeDrain'' in c.when && ''AfterRecovery''
                    in c.when))'
              pools:
                description: |-
                  Pools names the pools to roll, as the cloud names them. For an in-place roll it has one name, of the
                  user's choice.
                items:
                  maxLength: 253
                  minLength: 1
                  type: string
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: set
                x-kubernetes-validations:
                - message: the pools of a roll cannot change
                  rule: self == oldSelf
              resumes:
                description: |-
                  Resumes counts how often a person resumed the roll. Raise it by one to
                  retry the steps that failed.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              shrink:
                description: Shrink removes machines instead of replacing them.
                properties:
                  deletePool:
                    description: DeletePool deletes the pool itself, once all its
                      nodes are drained.
                    type: boolean
                  size:
                    description: Size is how many machines stay, in all zones together.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                required:
                - size
                type: object
                x-kubernetes-validations:
                - message: the size that a roll shrinks to cannot change
                  rule: self == oldSelf
                - message: deletePool needs a size of 0
                  rule: '!has(self.deletePool) || !self.deletePool || self.size ==
                    0'
              skip:
                description: Skip lists node names or machine IDs that the roll leaves
                  unchanged, although they are targets.
                items:
                  maxLength: 253
                  type: string
                maxItems: 5000
                type: array
                x-kubernetes-list-type: set
              targets:
                default: {}
                description: Targets selects the machines to replace. The default
                  is the outdated machines.
                properties:
                  all:
                    description: All replaces every machine, outdated or not.
                    type: boolean
                  nodes:
                    description: Nodes lists the machines to replace, each by node
                      name or machine ID.
                    items:
                      maxLength: 253
                      type: string
                    maxItems: 5000
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: set
                type: object
                x-kubernetes-validations:
                - message: the targets of a roll cannot change; spec.skip leaves a
                    node out
                  rule: self == oldSelf
                - message: set all or nodes, not both
                  rule: '!(has(self.all) && self.all && has(self.nodes))'
            required:
            - pools
            type: object
            x-kubernetes-validations:
            - message: an abort cannot be taken back; start a new roll when it has
                finished
              rule: '!has(oldSelf.abort) || !oldSelf.abort || (has(self.abort) &&
                self.abort)'
            - message: a roll cannot become a migration, nor the reverse
              rule: has(self.migration) == has(oldSelf.migration)
            - message: a migration is from one pool to another
              rule: '!has(self.migration) || (size(self.pools) == 1 && self.pools[0]
                != self.migration.to)'
            - message: a migration takes every node of its pool, so none can be named
                or skipped
              rule: '!has(self.migration) || (!has(self.skip) && !has(self.targets.nodes))'
            - message: deleting a pool takes every node of it, so none can be skipped
              rule: '!has(self.shrink) || !has(self.shrink.deletePool) || !self.shrink.deletePool
                || !has(self.skip)'
            - message: a roll cannot become a shrink, nor the reverse
              rule: has(self.shrink) == has(oldSelf.shrink)
            - message: a shrink is of one pool, and has no targets, goal or migration
              rule: '!has(self.shrink) || (size(self.pools) == 1 && !has(self.migration)
                && !has(self.targets.nodes) && !(has(self.targets.all) && self.targets.all)
                && !has(self.goal.version) && !has(self.goal.image) && !has(self.goal.template)
                && !has(self.goal.machineType) && !has(self.goal.capacity) && !has(self.goal.maxPrice))'
            - message: a roll cannot become an in-place roll, nor the reverse
              rule: has(self.inPlace) == has(oldSelf.inPlace)
            - message: an in-place roll has one pool name, and no goal, migration
                or shrink
              rule: '!has(self.inPlace) || (size(self.pools) == 1 && !has(self.migration)
                && !has(self.shrink) && !has(self.goal.version) && !has(self.goal.image)
                && !has(self.goal.template) && !has(self.goal.machineType) && !has(self.goal.capacity)
                && !has(self.goal.maxPrice))'
            - message: inPlace needs one of reboot, job, exec and hold
              rule: '!has(self.inPlace) || (has(self.abort) && self.abort) || has(self.inPlace.reboot)
                || has(self.inPlace.job) || has(self.inPlace.exec) || has(self.inPlace.hold)'
            - message: an in-place roll needs targets.all, targets.nodes or inPlace.due
              rule: '!has(self.inPlace) || (has(self.abort) && self.abort) || has(self.inPlace.due)
                || has(self.targets.nodes) || (has(self.targets.all) && self.targets.all)'
          status:
            description: NodeRollStatus is the progress of a roll, and the record
              of its changes to each pool.
            properties:
              abortedAt:
                description: AbortedAt is when the abort began.
                format: date-time
                type: string
              acceptedLosses:
                description: AcceptedLosses binds the entries of overrides.acceptDataLoss
                  that spec.acceptedLosses does not bind.
                items:
                  description: |-
                    AcceptedLoss binds one entry of overrides.acceptDataLoss to a machine and a list of volumes. The entry
                    never covers another machine or another volume.
                  properties:
                    entry:
                      description: Entry is the entry of overrides.acceptDataLoss.
                      maxLength: 1024
                      type: string
                    losses:
                      description: 'Losses lists the volumes whose data may be lost,
                        each as STORAGE: VOLUME.'
                      items:
                        maxLength: 1024
                        type: string
                      maxItems: 20000
                      type: array
                    machine:
                      description: |-
                        Machine is the cloud's ID of the machine. It is empty if the entry matched no machine that was to be
                        replaced. The entry then covers nothing.
                      maxLength: 1024
                      type: string
                  required:
                  - entry
                  type: object
                maxItems: 100000
                type: array
              activeSince:
                description: |-
                  ActiveSince is when the roll last started or resumed. Earlier time does not count towards a step's
                  timeout.
                format: date-time
                type: string
              allowedPods:
                description: AllowedPods records the workloads of the pods in overrides.allowPods.
                items:
                  description: |-
                    AllowedPod records the workload and the risks that an entry of overrides.allowPods covered when the roll
                    first saw it. The consent also covers pods that the same workload creates later.
                  properties:
                    consent:
                      description: Consent is omitted if evicting the pod has no risk.
                      properties:
                        accept:
                          description: Accept lists the risks that are accepted.
                          items:
                            description: Risk is a possible harm of evicting a pod.
                            enum:
                            - DataLoss
                            - NoController
                            - Disruption
                            - JobFailure
                            - ServedVolumeLoss
                            - Pending
                            - MovedByOperator
                            type: string
                          maxItems: 7
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        namespace:
                          maxLength: 63
                          minLength: 1
                          type: string
                        volumes:
                          description: Volumes limits DataLoss to the pod volumes
                            with these names. The default is all volumes.
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: set
                        workload:
                          description: |-
                            Workload is KIND/NAME, such as Deployment/cart. A NAME of * is every
                            workload of that kind. The default is every workload in the namespace.
                          maxLength: 320
                          pattern: ^[^/]+/[^/]+$
                          type: string
                      required:
                      - accept
                      - namespace
                      type: object
                    pod:
                      description: Pod is NAMESPACE/NAME.
                      type: string
                    since:
                      format: date-time
                      type: string
                  required:
                  - pod
                  - since
                  type: object
                maxItems: 100000
                type: array
              blockers:
                description: Blockers keep a Blocked roll from starting. At most 20
                  are listed.
                items:
                  description: Explanation describes a problem or a wait, and what
                    a person can do about it.
                  properties:
                    message:
                      type: string
                    reason:
                      description: Reason is a stable CamelCase word for programs
                        to match on.
                      type: string
                    remedy:
                      description: Remedy says what a person can do.
                      type: string
                  required:
                  - message
                  - reason
                  type: object
                maxItems: 100000
                type: array
              brokenDaemonSets:
                description: |-
                  BrokenDaemonSets lists, as NAMESPACE/NAME, the DaemonSets that had no Ready pod on any node when the
                  roll started. The roll does not wait for their pods on new nodes.
                items:
                  type: string
                maxItems: 100000
                type: array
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
              done:
                description: Done is the number of those machines that have been replaced
                  or removed.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              finishedAt:
                format: date-time
                type: string
              leftovers:
                description: |-
                  Leftovers are the changes that stay in place while the roll is halted or
                  paused. Finishing or aborting the roll undoes them.
                items:
                  description: Leftover is one kind of change that an unfinished roll
                    has made to a pool and not yet undone.
                  properties:
                    count:
                      description: Count is the number of machines, nodes, settings
                        or Deployments.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    message:
                      type: string
                    names:
                      description: Names lists the first 20 of the counted objects.
                      items:
                        type: string
                      maxItems: 100000
                      type: array
                    pool:
                      type: string
                    reason:
                      description: Reason is a stable CamelCase word for programs
                        to match on.
                      type: string
                  required:
                  - count
                  - message
                  - pool
                  - reason
                  type: object
                maxItems: 100000
                type: array
              lostNodes:
                description: |-
                  LostNodes lists the node names under which a storage system had data when the roll started, although
                  no such Node existed. That data cannot be on a machine that the roll adds.
                items:
                  type: string
                maxItems: 100000
                type: array
              migration:
                description: MigrationStatus records the steps of a migration that
                  affect whole pools.
                properties:
                  creation:
                    description: |-
                      Creation is set before the request to create the new pool is sent. A rollback deletes the new pool
                      only if this is set.
                    properties:
                      at:
                        description: At is when the controller decided to send the
                          request.
                        format: date-time
                        type: string
                      deadline:
                        description: Deadline is when the request times out. It is
                          never sent after this time.
                        format: date-time
                        type: string
                    required:
                    - at
                    - deadline
                    type: object
                  deletion:
                    description: |-
                      Deletion is set before the request to delete the old pool is sent. After that, the migration cannot
                      be rolled back.
                    properties:
                      at:
                        description: At is when the controller decided to send the
                          request.
                        format: date-time
                        type: string
                      deadline:
                        description: Deadline is when the request times out. It is
                          never sent after this time.
                        format: date-time
                        type: string
                    required:
                    - at
                    - deadline
                    type: object
                  healthySince:
                    description: HealthySince is the time since which the pool that
                      receives the workloads has been healthy.
                    format: date-time
                    type: string
                  removal:
                    description: Removal is set before a rollback sends the request
                      to delete the new pool.
                    properties:
                      at:
                        description: At is when the controller decided to send the
                          request.
                        format: date-time
                        type: string
                      deadline:
                        description: Deadline is when the request times out. It is
                          never sent after this time.
                        format: date-time
                        type: string
                    required:
                    - at
                    - deadline
                    type: object
                  returning:
                    description: |-
                      Returning means that a migration with keepName is moving back to the original name. "The old pool"
                      is then the temporary pool, here and in status.pools.
                    type: boolean
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              phase:
                description: RollPhase is the overall state of a roll.
                enum:
                - Pending
                - Blocked
                - Running
                - Paused
                - Halted
                - Aborting
                - Succeeded
                - Aborted
                type: string
              pools:
                items:
                  description: PoolStatus records what a roll does to a pool as a
                    whole.
                  properties:
                    canaryPassed:
                      description: CanaryPassed means that the canaries have been
                        replaced and policy.soak has passed.
                      type: boolean
                    cordonedAt:
                      description: CordonedAt is when a migration began to cordon
                        the whole pool.
                      format: date-time
                      type: string
                    failure:
                      description: Failure is a failure that halts the roll and does
                        not belong to a single replacement.
                      properties:
                        at:
                          format: date-time
                          type: string
                        message:
                          type: string
                        reason:
                          description: Reason is a stable CamelCase word for programs
                            to match on.
                          type: string
                        remedy:
                          description: Remedy says what a person can do.
                          type: string
                        resumes:
                          description: |-
                            Resumes is the value of the roll's spec.resumes when the step failed. The step is not retried until
                            spec.resumes is higher.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                      required:
                      - at
                      - message
                      - reason
                      type: object
                    goalBefore:
                      description: |-
                        GoalBefore is the pool's configuration for new machines before the roll changed it. An abort
                        restores it.
                      properties:
                        capacity:
                          description: Capacity is how machines are bought.
                          enum:
                          - OnDemand
                          - Spot
                          type: string
                        image:
                          description: Image is the operating system or machine image.
                          maxLength: 1024
                          type: string
                        machineType:
                          description: MachineType is the cloud's name for the size
                            of a machine.
                          maxLength: 253
                          type: string
                        maxPrice:
                          description: MaxPrice is the most to pay for an hour of
                            a spot machine, such as "0.12".
                          pattern: ^[0-9]{1,6}(\.[0-9]{1,6})?$
                          type: string
                        template:
                          description: Template is the launch or instance template.
                          maxLength: 1024
                          type: string
                        version:
                          description: Version is the Kubernetes version.
                          maxLength: 64
                          type: string
                      type: object
                    groups:
                      description: Groups are the parts of the pool that are resized
                        separately, such as its zones.
                      items:
                        description: GroupStatus tracks the size of one part of a
                          pool.
                        properties:
                          added:
                            description: Added is the net number of machines that
                              the roll's resizes have added.
                            format: int32
                            maximum: 2147483647
                            minimum: -2147483648
                            type: integer
                          startSize:
                            description: |-
                              StartSize is the size before the roll. For a shrink it is the final size, and Added starts as the
                              number of machines to remove.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                          zone:
                            description: Zone is empty if the cloud picks the zone.
                            type: string
                        required:
                        - startSize
                        type: object
                      maxItems: 100000
                      type: array
                    kept:
                      description: |-
                        Kept holds a short hash of each machine that existed when the roll started and is not a target, so
                        that none of them is mistaken for a new machine.
                      items:
                        type: string
                      maxItems: 100000
                      type: array
                    name:
                      type: string
                    noSurge:
                      description: |-
                        NoSurge is the reason why a storage system forbids extra machines. It applies to the whole roll,
                        even after the nodes that caused it are gone.
                      type: string
                    oneAtATime:
                      description: |-
                        OneAtATime names a workload whose topology spread constraint lets a node be drained only onto an
                        empty new node. If it is set, nodes are replaced one by one.
                      type: string
                    outOfService:
                      description: |-
                        OutOfService holds a hash of each machine whose node could not run pods before the roll. These
                        machines do not delay a replacement whose new machine already exists.
                      items:
                        type: string
                      maxItems: 100000
                      type: array
                    pastFailures:
                      description: PastFailures are the last five failures that a
                        person has responded to, oldest first.
                      items:
                        description: Failure is a step that failed.
                        properties:
                          at:
                            format: date-time
                            type: string
                          message:
                            type: string
                          reason:
                            description: Reason is a stable CamelCase word for programs
                              to match on.
                            type: string
                          remedy:
                            description: Remedy says what a person can do.
                            type: string
                          resumes:
                            description: |-
                              Resumes is the value of the roll's spec.resumes when the step failed. The step is not retried until
                              spec.resumes is higher.
                            format: int32
                            maximum: 2147483647
                            minimum: 0
                            type: integer
                        required:
                        - at
                        - message
                        - reason
                        type: object
                      maxItems: 20
                      type: array
                    probe:
                      description: ProbeStatus is the progress of a pool's storage
                        probe.
                      properties:
                        image:
                          description: Image needs sh, sync and cat. The default is
                            busybox.
                          type: string
                        namespace:
                          description: Namespace is where the PersistentVolumeClaim
                            and the Job are created. The default is "default".
                          type: string
                        node:
                          type: string
                        passed:
                          type: boolean
                        removed:
                          description: Removed means that the probe's PersistentVolumeClaim
                            and Job have been deleted.
                          type: boolean
                        storageClass:
                          minLength: 1
                          type: string
                      required:
                      - node
                      - storageClass
                      type: object
                    provider:
                      description: Provider names the cloud API.
                      type: string
                    resize:
                      description: Resize is the latest request to change the size.
                        It is cleared when the cloud reports its effect.
                      properties:
                        at:
                          description: At is when the controller decided to send the
                            request.
                          format: date-time
                          type: string
                        deadline:
                          description: Deadline is when the request times out. It
                            is never sent after this time.
                          format: date-time
                          type: string
                        from:
                          description: From is the size before the request.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        to:
                          description: To is the requested size.
                          format: int32
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        zone:
                          type: string
                      required:
                      - at
                      - deadline
                      - from
                      - to
                      type: object
                    resizedAt:
                      description: ResizedAt is when the cloud first reported the
                        effect of the latest resize.
                      format: date-time
                      type: string
                    settings:
                      description: Settings are the cloud settings that the roll changes,
                        and will restore.
                      items:
                        description: SettingStatus records one cloud setting that
                          the roll changes.
                        properties:
                          before:
                            description: Before is the value to restore.
                            type: string
                          during:
                            description: |-
                              During is the value that the roll sets. If the setting has any other value at the end, somebody else
                              has changed it, and it is not restored.
                            type: string
                          name:
                            type: string
                        required:
                        - before
                        - during
                        - name
                        type: object
                      maxItems: 100000
                      type: array
                    wait:
                      description: Wait is what the pool waits for, apart from the
                        replacements in progress.
                      properties:
                        message:
                          type: string
                        reason:
                          description: Reason is a stable CamelCase word for programs
                            to match on.
                          type: string
                        remedy:
                          description: Remedy says what a person can do.
                          type: string
                        retrying:
                          description: |-
                            Retrying means that the wait is for a call that keeps failing, or that is accepted and has no
                            effect. The message has the error.
                          type: boolean
                        since:
                          format: date-time
                          type: string
                        until:
                          description: Until is when the wait ends. It is set only
                            if nothing but time has to pass.
                          format: date-time
                          type: string
                      required:
                      - message
                      - reason
                      - since
                      type: object
                    witnesses:
                      description: |-
                        Witnesses are the provider IDs of a few of the pool's Nodes. While one of these Nodes is Ready,
                        replank does not believe a cloud that reports the pool as deleted.
                      items:
                        type: string
                      maxItems: 100000
                      type: array
                  required:
                  - name
                  type: object
                maxItems: 100000
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              startedAt:
                description: StartedAt is when the list of targets became final. The
                  roll changes nothing before that.
                format: date-time
                type: string
              total:
                description: Total is the number of machines that the roll replaces
                  or removes.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              wait:
                description: Wait is what the roll as a whole waits for.
                properties:
                  message:
                    type: string
                  reason:
                    description: Reason is a stable CamelCase word for programs to
                      match on.
                    type: string
                  remedy:
                    description: Remedy says what a person can do.
                    type: string
                  retrying:
                    description: |-
                      Retrying means that the wait is for a call that keeps failing, or that is accepted and has no
                      effect. The message has the error.
                    type: boolean
                  since:
                    format: date-time
                    type: string
                  until:
                    description: Until is when the wait ends. It is set only if nothing
                      but time has to pass.
                    format: date-time
                    type: string
                required:
                - message
                - reason
                - since
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name is used as a label, so it may have at most 63 characters
          rule: size(self.metadata.name) <= 63
        - message: this operator is too old for spec.inPlace, and would replace the
            machines; upgrade it
          rule: '!has(self.spec.inPlace) || !has(self.status) || !has(self.status.pools)
            || size(self.status.pools) == 0 || !has(self.status.pools[0].provider)
            || self.status.pools[0].provider == ''none'''
    served: true
    storage: true
    subresources:
      status: {}
