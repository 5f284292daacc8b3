//! Reads a cluster, a dump or Prometheus into the model. The only home of kube.

pub mod prometheus;
pub mod watch;
