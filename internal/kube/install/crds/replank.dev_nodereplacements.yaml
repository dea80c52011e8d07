---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodereplacements.replank.dev
spec:
  group: replank.dev
  names:
    categories:
    - replank
    kind: NodeReplacement
    listKind: NodeReplacementList
    plural: nodereplacements
    shortNames:
    - replacement
    singular: nodereplacement
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.roll
      name: Roll
      type: string
    - jsonPath: .spec.node
      name: Node
      type: string
    - jsonPath: .spec.zone
      name: Zone
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.successor.node
      name: Successor
      type: string
    - jsonPath: .status.wait.reason
      name: Waiting
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.machine
      name: Machine
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          NodeReplacement records the progress of one machine in a roll. replank writes it, and people only read
          it.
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
            description: NodeReplacementSpec identifies the machine to replace or
              remove.
            properties:
              machine:
                description: Machine is the cloud's ID of the machine. In an in-place
                  roll it is the node's name.
                minLength: 1
                type: string
              node:
                description: Node is empty if the machine had no Node when it was
                  chosen.
                type: string
              pool:
                type: string
              providerID:
                description: ProviderID ties the machine to its Node.
                type: string
              roll:
                description: Roll names the NodeRoll.
                type: string
              rollUID:
                description: RollUID distinguishes the NodeRoll from a later one of
                  the same name.
                type: string
              surplus:
                description: |-
                  Surplus marks a machine that the roll added and does not need, or that a shrink removes. It goes
                  through the same steps as any other machine, but no new machine replaces it.
                type: boolean
              version:
                description: Version is what the machine runs.
                type: string
              why:
                description: Why says why the machine is replaced or removed.
                type: string
              zone:
                type: string
            required:
            - machine
            - pool
            - roll
            - rollUID
            type: object
            x-kubernetes-validations:
            - message: the spec of a replacement cannot change
              rule: self == oldSelf
          status:
            default:
              phase: Pending
            description: |-
              NodeReplacementStatus is the progress of a replacement. Each field is stored before the action that
              depends on it, so that another process can continue the work.
            properties:
              atRisk:
                description: |-
                  AtRisk lists the volumes that were at risk when replank first asked for consent to data loss. A
                  consent that is given during the roll by the node's name alone covers only these volumes.
                items:
                  type: string
                maxItems: 100000
                type: array
              canary:
                type: boolean
              claims:
                description: |-
                  Claims lists the replicated PersistentVolumeClaims whose disks are deleted with the machine. While
                  it has entries, no other node with such a claim in the same namespace is drained.
                items:
                  description: StrandedClaim is a replicated PersistentVolumeClaim
                    whose disk is deleted with the machine.
                  properties:
                    name:
                      type: string
                    namespace:
                      type: string
                    since:
                      description: Since is when the node got its turn among the nodes
                        that hold such claims.
                      format: date-time
                      type: string
                    volume:
                      description: |-
                        Volume names the PersistentVolume, so that a new claim of the same name is
                        never mistaken for this one.
                      type: string
                  required:
                  - name
                  - namespace
                  - since
                  - volume
                  type: object
                maxItems: 100000
                type: array
              dead:
                description: |-
                  Dead means that the node was cordoned as a dead node, without the checks that a live node must pass.
                  If the node recovers, the replacement goes back and runs those checks.
                type: boolean
              deletion:
                description: Deletion is set before the request to delete the machine
                  is sent.
                properties:
                  at:
                    description: At is when the controller decided to send the request.
                    format: date-time
                    type: string
                  deadline:
                    description: Deadline is when the request times out. It is never
                      sent after this time.
                    format: date-time
                    type: string
                  node:
                    description: Node is the name that the machine's Node had, if
                      it had one.
                    type: string
                  replace:
                    description: Replace means that the cloud was asked for a new
                      machine in its place.
                    type: boolean
                required:
                - at
                - deadline
                type: object
              deregisteredAt:
                description: |-
                  DeregisteredAt is when replank saw the node excluded from load balancers. It is set only if a
                  Service sends traffic to nodes.
                format: date-time
                type: string
              failure:
                description: Failure is a step that failed.
                properties:
                  at:
                    format: date-time
                    type: string
                  message:
                    type: string
                  reason:
                    description: Reason is a stable CamelCase word for programs to
                      match on.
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
              inPlace:
                description: InPlace is set once the work on a node of an in-place
                  roll has begun.
                properties:
                  action:
                    description: Action is set before the action may start.
                    properties:
                      askedAt:
                        description: AskedAt is when the controller asked whether
                          that process is still alive.
                        format: date-time
                        type: string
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
                      endedAt:
                        description: EndedAt is when the controller first saw the
                          outcome.
                        format: date-time
                        type: string
                      message:
                        description: Message says why the action did not succeed.
                        maxLength: 4096
                        type: string
                      outcome:
                        description: Outcome is empty until the action has ended.
                        enum:
                        - Succeeded
                        - Failed
                        - Interrupted
                        type: string
                      pod:
                        description: Pod is NAMESPACE/NAME. It is empty for a command.
                        type: string
                      runner:
                        description: Runner names the process that runs the command.
                        type: string
                      startedAt:
                        description: StartedAt is when the pod was first seen, or
                          when the command was taken.
                        format: date-time
                        type: string
                    required:
                    - at
                    - deadline
                    type: object
                  bootID:
                    description: BootID is the node's boot ID from before the action
                      or the hold.
                    type: string
                  gaveBack:
                    description: GaveBack means that the node was returned to service
                      once, because storage got worse after its drain.
                    type: boolean
                  healthySince:
                    description: HealthySince is the time since which the node, its
                      pods and its storage daemons have been back.
                    format: date-time
                    type: string
                  keepCordon:
                    description: |-
                      KeepCordon means that the node had replank's cordon already, as the nodes of a pool that a migration
                      keeps do.
                    type: boolean
                  keptPods:
                    description: KeptPods names, as NAMESPACE/NAME, the pods of storage
                      that another tool's drain may not evict yet.
                    items:
                      type: string
                    maxItems: 1000
                    type: array
                  newBootID:
                    description: NewBootID is the node's boot ID when it was back,
                      if that is not BootID.
                    type: string
                  nodeUID:
                    description: NodeUID tells the Node from a later one of the same
                      name.
                    type: string
                  pods:
                    additionalProperties:
                      type: string
                    description: |-
                      Pods has an entry for each pod that stayed on the drained node: a hash of the containers that ran
                      then, or "" if the pod was not Ready. After a reboot, a pod with the same hash has yet to restart.
                    maxProperties: 10000
                    type: object
                  retries:
                    description: Retries counts how often a person has had the action
                      run again.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  version:
                    description: Version is the kubelet's version when the node was
                      back.
                    type: string
                type: object
              method:
                description: Method is empty until the replacement starts, and for
                  a surplus machine.
                enum:
                - Surge
                - DeleteFirst
                - BlueGreen
                - InPlace
                type: string
              node:
                description: |-
                  Node and ProviderID are set if the spec lacks them because the machine had not joined the cluster
                  when it was chosen.
                type: string
              nodeLostAt:
                description: NodeLostAt is when replank first saw that the machine's
                  Node had been deleted.
                format: date-time
                type: string
              pastFailures:
                description: PastFailures are the last five failures that a person
                  has responded to, oldest first.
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
              phase:
                description: ReplacementPhase is the step that a replacement is at.
                enum:
                - Pending
                - Provisioning
                - Copying
                - Preparing
                - Draining
                - Detaching
                - Verifying
                - Drained
                - Maintaining
                - Held
                - Deleting
                - Cleaning
                - Recovering
                - Done
                - Undoing
                - Skipped
                type: string
              podCounts:
                additionalProperties:
                  description: PodCount counts the pods of one workload.
                  properties:
                    onNode:
                      description: OnNode is how many of those pods were on the drained
                        node.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    ready:
                      description: Ready is how many pods must be Ready again after
                        the drain, unless the workload now wants fewer.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                  required:
                  - onNode
                  - ready
                  type: object
                description: PodCounts holds the pod counts of each entry of Workloads
                  from before the drain.
                maxProperties: 100000
                type: object
              progressAt:
                description: ProgressAt is when the current step last made progress.
                  The step's timeout counts from here.
                format: date-time
                type: string
              providerID:
                type: string
              scaled:
                description: Scaled lists the Deployments that the roll may have scaled
                  up by one replica.
                items:
                  description: ScaledDeployment records a request to scale a Deployment
                    up by one replica.
                  properties:
                    at:
                      description: At is when the controller decided to send the request.
                      format: date-time
                      type: string
                    deadline:
                      description: Deadline is when the request times out. It is never
                        sent after this time.
                      format: date-time
                      type: string
                    from:
                      description: From is the number of replicas to return to.
                      format: int32
                      maximum: 2147483647
                      minimum: 0
                      type: integer
                    generation:
                      description: Generation is the Deployment's generation before
                        it was scaled.
                      format: int64
                      maximum: 9007199254740991
                      minimum: 0
                      type: integer
                    name:
                      type: string
                    namespace:
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                  required:
                  - at
                  - deadline
                  - from
                  - generation
                  - name
                  - namespace
                  - uid
                  type: object
                maxItems: 100000
                type: array
              steps:
                description: Steps records when each phase was last entered, in order.
                items:
                  description: Step is the start of one phase.
                  properties:
                    at:
                      format: date-time
                      type: string
                    phase:
                      description: ReplacementPhase is the step that a replacement
                        is at.
                      enum:
                      - Pending
                      - Provisioning
                      - Copying
                      - Preparing
                      - Draining
                      - Detaching
                      - Verifying
                      - Drained
                      - Maintaining
                      - Held
                      - Deleting
                      - Cleaning
                      - Recovering
                      - Done
                      - Undoing
                      - Skipped
                      type: string
                  required:
                  - at
                  - phase
                  type: object
                maxItems: 32
                type: array
              storage:
                description: Storage lists the storage clusters that the node belongs
                  to.
                items:
                  description: StorageStatus is the state of a replacement in one
                    storage cluster.
                  properties:
                    answer:
                      description: Answer is what the storage system reported just
                        before the machine was deleted or stopped.
                      type: string
                    copying:
                      description: Copying is set while data is copied off the node,
                        if the storage system tells how much.
                      properties:
                        bytes:
                          description: Bytes is what was left at Since.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        bytesLeft:
                          description: NonNegativeInt64 is the same for an int64.
                            The maximum is the largest integer that a float64 holds
                            exactly.
                          format: int64
                          maximum: 9007199254740991
                          minimum: 0
                          type: integer
                        since:
                          format: date-time
                          type: string
                      required:
                      - bytes
                      - bytesLeft
                      - since
                      type: object
                    inherited:
                      description: Inherited means that the new node must join this
                        storage cluster too.
                      type: boolean
                    left:
                      description: Left is the amount of data still to be copied,
                        in the storage system's own unit.
                      format: int64
                      maximum: 9007199254740991
                      minimum: 0
                      type: integer
                    name:
                      type: string
                    needs:
                      description: Needs lists the kinds of disk that the old node
                        has, and that the new node must have too.
                      items:
                        type: string
                      maxItems: 100000
                      type: array
                    offline:
                      description: Offline is set while the replacement may have taken
                        replicas offline.
                      properties:
                        domain:
                          type: string
                        since:
                          format: date-time
                          type: string
                      required:
                      - domain
                      - since
                      type: object
                    serving:
                      description: Serving means that the node's daemons were in service
                        before it was stopped, and so have to return.
                      type: boolean
                  required:
                  - name
                  type: object
                maxItems: 100000
                type: array
              successor:
                description: Successor is the new machine that replaces the old one.
                properties:
                  healthySince:
                    description: |-
                      HealthySince is the time since which both Kubernetes and the cloud have reported the machine as
                      healthy. It is empty while either does not.
                    format: date-time
                    type: string
                  ip:
                    description: IP is the primary private address.
                    type: string
                  machine:
                    description: Machine is the cloud's ID of the machine.
                    type: string
                  node:
                    type: string
                  version:
                    type: string
                required:
                - machine
                type: object
              wait:
                description: Wait says what is being waited for, and since when.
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
              workloads:
                description: |-
                  Workloads lists the controllers whose pods the drain moves, as
                  NAMESPACE/KIND/NAME.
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
