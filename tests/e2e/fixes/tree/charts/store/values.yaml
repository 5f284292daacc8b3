# Both parts start with the same size, so only a rendering tells their values apart.
reader:
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 4Gi}
writer:
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {memory: 4Gi}
