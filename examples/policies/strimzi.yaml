# Strimzi's Kafka cluster "events" on local disks, in the namespace "kafka".
#
#   replank roll workers --policy strimzi.yaml
#
# A Ready broker may still be catching up, so the Job asks Kafka itself. It also
# fails while any topic has a single replica. Use the image that your brokers run.
checks:
  - name: kafka-ready
    when: [BeforeDrain, AfterRecovery]
    objects:
      apiVersion: core.strimzi.io/v1beta2
      kind: StrimziPodSet
      namespace: kafka
      selector:
        matchLabels:
          strimzi.io/cluster: events
      expression: objects.all(s, s.status.readyPods == size(s.spec.pods))
  - name: kafka-in-sync
    when: [BeforeDrain, AfterRecovery]
    job:
      namespace: kafka
      image: apache/kafka:4.1.0
      command:
        - bash
        - -ec
        - |
          topics() { /opt/kafka/bin/kafka-topics.sh --bootstrap-server events-kafka-bootstrap:9092 --describe "$@"; }
          all=$(topics)
          behind=$(topics --under-replicated-partitions)
          test -z "$behind"
          ! grep -Eq 'ReplicationFactor: 1([^0-9]|$)' <<<"$all"
replicatedClaims:
  - namespace: kafka
    name: data-*events-*
    check: kafka-in-sync
    deleteStranded: true
