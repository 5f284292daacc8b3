//! The flags that reach Prometheus.
