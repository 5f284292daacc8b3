//! The sample cluster.
