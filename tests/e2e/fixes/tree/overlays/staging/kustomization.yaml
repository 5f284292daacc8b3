namePrefix: staging-
resources: [../../base]
