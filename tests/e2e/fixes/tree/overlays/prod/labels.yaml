apiVersion: builtin
kind: LabelTransformer
metadata: {name: stage}
labels: {stage: prod}
fieldSpecs: [{path: metadata/labels, create: true}]
