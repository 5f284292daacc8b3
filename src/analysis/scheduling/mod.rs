//! The placement engine: which nodes the scheduler would accept for a pod.
