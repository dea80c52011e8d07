# A pool that patches itself on the Saturday night after the second Tuesday. On
# EKS, AKS and GKE a newer image takes a migration, which keeps the pool's name.
apiVersion: replank.dev/v1alpha1
kind: WorkerPool
metadata:
  name: workers
spec:
  version: "1.34"
  outdated: Migrate
  keepName: true
  policy:
    maxNodeAge: 1440h
    windows:
      - days: [Sat]
        daysOfMonth: [12, 13, 14, 15, 16, 17, 18]
        start: "22:00"
        end: "06:00"
        timeZone: Europe/Berlin
