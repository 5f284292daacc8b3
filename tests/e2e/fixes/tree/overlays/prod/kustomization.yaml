namePrefix: prod-
resources:
  - ../../base
patches:
  - path: size.yaml
  # Kept here on purpose.
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: inline
      spec:
        template:
          spec:
            containers:
              - name: app
                resources:
                  requests:
                    memory: 3Gi
  - target: {kind: Deployment, name: operated}
    patch: |-
      - op: replace
        path: /spec/template/spec/containers/0/resources
        value:
          requests: {cpu: "1", memory: 3Gi}
          limits: {memory: 4Gi}
transformers:
  - labels.yaml
