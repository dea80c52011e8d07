rule_files: [../../../charts/replank/files/alerts.yaml]
tests:
  - name: rolls, with a change of leader at the fourth minute
    interval: 1m
    input_series:
      - {series: 'replank_operator_leader{pod="a"}', values: 1x3 0x30}
      - {series: 'replank_operator_leader{pod="b"}', values: 0x3 1x30}
      - {series: 'replank_roll_phase{pod="a",roll="failed",phase="Halted"}', values: 1x3 stale}
      - {series: 'replank_roll_phase{pod="b",roll="failed",phase="Halted"}', values: _ _ _ _ 1x5 stale}
      - {series: 'replank_roll_phase{pod="b",roll="resting",phase="Paused"}', values: 1x30}
      - {series: 'replank_roll_idle_seconds{pod="a",roll="slow"}', values: 1860+60x3 stale}
      - {series: 'replank_roll_idle_seconds{pod="b",roll="slow"}', values: _ _ _ _ 2100+60x5 0x20}
      - {series: 'replank_roll_idle_seconds{pod="b",roll="resting"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, roll) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples:
          - {labels: '{alertname="ReplankRollHalted",roll="failed"}', value: 1}
      - expr: count(ALERTS)
        eval_time: 25m
        exp_samples: []
    alert_rule_test:
      - eval_time: 5m
        alertname: ReplankRollStuck
        exp_alerts:
          - exp_labels: {roll: slow, severity: warning}
            exp_annotations:
              summary: A roll has made no progress for half an hour.
              description: "`replank status slow` says what it waits for, and what you can do."

  - name: holds and reboots
    interval: 1m
    input_series:
      - {series: 'replank_operator_leader{pod="a"}', values: 1x40}
      - {series: 'replank_nodehold_phase{name="standing",node="a",phase="Ready"}', values: 1x40}
      - {series: 'replank_nodehold_age_seconds{name="standing",node="a"}', values: 7200+60x40}
      - {series: 'replank_nodehold_phase{name="unsafe",node="b",phase="Unsafe"}', values: 1x40}
      - {series: 'replank_nodehold_age_seconds{name="old",node="c"}', values: 86400+60x40}
      - {series: 'replank_workerpool_ready{name="busy",reason="Rebooting"}', values: 0x40}
      - {series: 'replank_workerpool_ready{name="refused",reason="PodsRefused"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, name) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="ReplankHoldUnsafe",name="unsafe"}', value: 1}
          - {labels: '{alertname="ReplankHoldForgotten",name="old"}', value: 1}
          - {labels: '{alertname="ReplankRebootsStopped",name="refused"}', value: 1}

  - name: the guard
    interval: 1m
    input_series:
      - {series: 'replank_operator_leader{pod="a"}', values: 1x90}
      - {series: 'replank_guard_bypasses_total{how="removed",pod="a"}', values: 0x5 1x85}
      - {series: 'replank_guard_bypasses_total{how="rebooted",pod="a"}', values: 0x90}
      - {series: 'replank_guard_up_to_date{pod="a"}', values: 0x25 1x65}
      # The API server has no such series before the first failure.
      - {series: 'apiserver_admission_webhook_fail_open_count{name="evictions.replank.dev"}', values: _x10 1x80}
    promql_expr_test:
      - expr: count by (alertname, how) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ReplankGuardBypassed",how="removed"}', value: 1}
          - {labels: '{alertname="ReplankGuardBehind"}', value: 1}
          - {labels: '{alertname="ReplankGuardUnreachable"}', value: 1}
      - expr: ALERTS
        eval_time: 60m
        exp_samples: []

  - name: pools, and no leader
    interval: 1m
    input_series:
      - {series: 'replank_operator_leader{pod="a"}', values: 0x30}
      - {series: 'replank_zfs_pool_state{pool="well",state="Online"}', values: 1x30}
      - {series: 'replank_zfs_pool_state{pool="well",state="Lost"}', values: 0x30}
      - {series: 'replank_zfs_pool_state{pool="lost",state="Lost"}', values: 1x30}
      - {series: 'replank_zfs_pool_state{pool="hurt",state="Degraded"}', values: 1x30}
      - {series: 'replank_zfspool_ready{name="well",reason="Online"}', values: 1x30}
      - {series: 'replank_zfspool_ready{name="lost",reason="PoolLost"}', values: 0x30}
      - {series: 'replank_zfspool_ready{name="gone",reason="StatusStale"}', values: 0x30}
      - {series: 'replank_zfs_pool_used_bytes{pool="well"}', values: 70x30}
      - {series: 'replank_zfs_pool_total_bytes{pool="well"}', values: 100x30}
      - {series: 'replank_zfs_pool_read_only_threshold_ratio{pool="well"}', values: 0.85x30}
      - {series: 'replank_zfs_pool_read_only{pool="well"}', values: 0x30}
      - {series: 'replank_zfs_pool_used_bytes{pool="filling"}', values: 78x30}
      - {series: 'replank_zfs_pool_total_bytes{pool="filling"}', values: 100x30}
      - {series: 'replank_zfs_pool_read_only_threshold_ratio{pool="filling"}', values: 0.85x30}
      - {series: 'replank_zfs_pool_read_only{pool="stopped"}', values: 1x30}
      - {series: 'replank_zfs_pool_used_bytes{pool="unguarded"}', values: 97x30}
      - {series: 'replank_zfs_pool_total_bytes{pool="unguarded"}', values: 100x30}
      - {series: 'replank_zfs_pool_read_only_threshold_ratio{pool="unguarded"}', values: 1x30}
      - {series: 'replank_zfs_pool_read_only{pool="unguarded"}', values: 0x30}
    promql_expr_test:
      - expr: count by (alertname, pool, name) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="ReplankNoLeader"}', value: 1}
          - {labels: '{alertname="ReplankPoolLost",pool="lost"}', value: 1}
          - {labels: '{alertname="ReplankPoolSilent",name="gone"}', value: 1}
          - {labels: '{alertname="ReplankPoolDegraded",pool="hurt"}', value: 1}
          - {labels: '{alertname="ReplankPoolNearlyFull",pool="filling"}', value: 1}
          - {labels: '{alertname="ReplankPoolNearlyFull",pool="unguarded"}', value: 1}
          - {labels: '{alertname="ReplankPoolFull",pool="stopped"}', value: 1}
          - {labels: '{alertname="ReplankPoolFull",pool="unguarded"}', value: 1}
