//! Reads past usage from Prometheus.
