# CloudNativePG on local disks, in the namespace "db".
#
#   replank roll workers --policy cloudnative-pg.yaml
#
# The operator moves the primary away from a cordoned node by itself. On network
# storage it needs no policy. This one lets replank give up an instance's local disk.
checks:
  - name: postgres
    when: [BeforeDrain, AfterRecovery]
    objects:
      apiVersion: postgresql.cnpg.io/v1
      kind: Cluster
      namespace: db
      expression: >-
        objects.all(c,
          c.spec.instances >= 2 &&
          c.status.readyInstances == c.spec.instances &&
          c.status.currentPrimary == c.status.targetPrimary &&
          c.status.phase == 'Cluster in healthy state')
replicatedClaims:
  # The claims of the cluster "orders", with those of its write-ahead log.
  - namespace: db
    name: orders-*
    check: postgres
    deleteStranded: true
