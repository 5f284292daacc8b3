# Needs the Secret `podledger` first: docs/install.md has the line that creates it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - podledger.yaml
images:
  - name: podledger
    newName: podledger # where you pushed the image
