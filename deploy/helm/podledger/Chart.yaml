apiVersion: v2
name: podledger
description: Reports what Kubernetes will kill next, what died and why, what cannot be scheduled, and what to change
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
keywords: [audit, qos, oom, eviction, rightsizing, scheduling]
