---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodeholds.replank.dev
spec:
  group: replank.dev
  names:
    categories:
    - replank
    kind: NodeHold
    listKind: NodeHoldList
    plural: nodeholds
    shortNames:
    - hold
    singular: nodehold
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .spec.reason
      name: Reason
      type: string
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
        description: NodeHold keeps one node out of service for somebody, until the
          object is deleted.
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
            description: NodeHoldSpec says which node to hold, and what may happen
              to it.
            properties:
              acceptedLosses:
                description: |-
                  AcceptedLosses binds the entries of overrides.acceptDataLoss or overrides.acceptOutage to the volumes
                  that a plan showed.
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
                maxItems: 100
                type: array
              drainer:
                description: |-
                  Drainer names another tool that drains the node. replank then cordons nothing and evicts no
                  workload, and the hold is Ready once storage lets that drain go on. The guard opens such holds.
                maxLength: 512
                type: string
              node:
                description: Node names the Node.
                maxLength: 253
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: the node of a hold cannot change
                  rule: self == oldSelf
              overrides:
                description: Overrides holds the user's consents to losses that would
                  otherwise block the hold.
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
              policy:
                description: Policy has the windows, checks, consents and timeouts.
                  Its limits do not apply to a single node.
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
              reason:
                description: Reason tells other people why the node is held.
                maxLength: 1024
                type: string
              remove:
                description: Remove means that the node may lose its disks, so its
                  data is moved off first.
                type: boolean
              resumes:
                description: Resumes counts how often a person resumed the hold. Raise
                  it by one to retry a step that failed.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
            required:
            - node
            type: object
            x-kubernetes-validations:
            - message: remove cannot change; release the node and hold it again
              rule: (has(self.remove) && self.remove) == (has(oldSelf.remove) && oldSelf.remove)
            - message: a hold cannot gain or lose its drainer
              rule: has(self.drainer) == has(oldSelf.drainer)
          status:
            description: NodeHoldStatus is the progress of a hold.
            properties:
              blockers:
                description: Blockers keep a Blocked hold from starting.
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
                maxItems: 100
                type: array
              conditions:
                description: Conditions has Ready, which is true while the node is
                  safe to touch, Reconciling and Stalled.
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
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                maximum: 9007199254740991
                minimum: 0
                type: integer
              phase:
                description: HoldPhase is the overall state of a hold.
                enum:
                - Pending
                - Blocked
                - Preparing
                - Ready
                - Unsafe
                - Halted
                - Releasing
                - Ended
                type: string
              roll:
                description: Roll names the NodeRoll that does the work.
                type: string
              wait:
                description: Wait is what the hold waits for, or why it is Unsafe
                  or Halted.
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
    served: true
    storage: true
    subresources:
      status: {}
