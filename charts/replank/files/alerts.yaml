# Prometheus rules for replank. docs/monitoring.md explains them. They drop the
# labels instance and pod, so that an alert outlasts a change of leader.
groups:
  - name: replank-rolls
    rules:
      - alert: ReplankRollHalted
        expr: max without (instance, pod, phase) (replank_roll_phase{phase="Halted"}) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A roll has halted, and waits for a person.
          description: "`replank status {{ $labels.roll }}` says what failed, and how to resume or abort."
      - alert: ReplankRollStuck
        expr: max without (instance, pod) (replank_roll_idle_seconds) > 1800
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A roll has made no progress for half an hour.
          description: "`replank status {{ $labels.roll }}` says what it waits for, and what you can do."
      - alert: ReplankNoLeader
        expr: absent(replank_operator_leader == 1)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No operator that is scraped holds the Lease, so no alert about a roll can fire.
          description: "`kubectl -n kube-system get lease replank` names the holder, if there is one."
  - name: replank-in-place
    rules:
      - alert: ReplankHoldUnsafe
        expr: max without (instance, pod, phase) (replank_nodehold_phase{phase="Unsafe"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A held node is no longer safe to touch.
          description: "Do not begin work on node {{ $labels.node }}. `kubectl describe nodehold {{ $labels.name }}` says why."
      - alert: ReplankHoldForgotten
        expr: max without (instance, pod) (replank_nodehold_age_seconds) > 86400
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A node has had a hold for a day, during which its volumes may lack a copy.
          description: "If the work is over, run `replank release {{ $labels.node }}`."
      - alert: ReplankRebootsStopped
        expr: max without (instance, pod) (replank_workerpool_ready{reason=~"PodsRefused|NodeUnanswered"}) == 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: A WorkerPool cannot find out whether its nodes need a reboot.
          description: "`kubectl describe workerpool {{ $labels.name }}` says why."
  - name: replank-guard
    rules:
      - alert: ReplankGuardBypassed
        expr: sum without (instance, pod) (increase(replank_guard_bypasses_total[30m])) > 0
        labels:
          severity: critical
        annotations:
          summary: A node that held replicas was {{ $labels.how }} before storage had let it go.
          description: "Check that storage is whole. `kubectl get events -A --field-selector reason=GuardBypassed` names the node."
      - alert: ReplankGuardUnreachable
        expr: |
          sum(
            increase(apiserver_admission_webhook_fail_open_count{name="evictions.replank.dev"}[30m]) > 0
              or (apiserver_admission_webhook_fail_open_count{name="evictions.replank.dev"} unless apiserver_admission_webhook_fail_open_count offset 30m)
          )
        labels:
          severity: warning
        annotations:
          summary: The API server has let evictions pass because the guard did not answer.
          description: Check that both replicas are ready, and that the API server may reach their port 9443.
      - alert: ReplankGuardBehind
        expr: max without (instance, pod) (replank_guard_up_to_date) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The guard cannot read storage, or cannot keep its hooks and shields up to date.
          description: "The leader's log says why, after \"The guard is not up to date\"."
  - name: replank-zfs
    rules:
      - alert: ReplankPoolLost
        expr: max without (instance, pod) (replank_zfs_pool_state{state=~"Lost|Faulted"}) == 1
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The data of a ZFS pool cannot be reached.
          description: "The pool is {{ $labels.state }} on node {{ $labels.node }}. See `kubectl describe zfspool {{ $labels.pool }}`."
      - alert: ReplankPoolSilent
        expr: |
          max without (instance, pod, reason) (replank_zfspool_ready) == 0
            unless on (name) label_replace(replank_zfs_pool_state, "name", "$1", "pool", "(.+)")
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A ZFS pool is not Ready and no agent reports on it, as when its node is gone.
          description: "See `kubectl describe zfspool {{ $labels.name }}`."
      - alert: ReplankPoolDegraded
        expr: max without (instance, pod, state) (replank_zfs_pool_state{state="Degraded"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A ZFS pool has lost redundancy.
          description: "`kubectl describe zfspool {{ $labels.pool }}` names the disk of node {{ $labels.node }}."
      - alert: ReplankPoolNearlyFull
        expr: |
          max without (instance, pod) (
            replank_zfs_pool_used_bytes / replank_zfs_pool_total_bytes > replank_zfs_pool_read_only_threshold_ratio - 0.1
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: A ZFS pool is close to its limit.
          description: "Pool {{ $labels.pool }} on node {{ $labels.node }} is {{ $value | humanizePercentage }} full. Add disks or free space."
      - alert: ReplankPoolFull
        expr: |
          max without (instance, pod) (
            replank_zfs_pool_read_only == 1 or replank_zfs_pool_used_bytes / replank_zfs_pool_total_bytes > 0.95
          )
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A ZFS pool is full, or has been made read-only.
          description: "Add disks to pool {{ $labels.pool }} on node {{ $labels.node }}, or free space."
