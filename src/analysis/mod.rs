//! What Kubernetes would conclude from a snapshot. No I/O, no clock.

pub mod cluster;
pub mod defaults;
pub mod eviction;
pub mod incidents;
pub mod ownership;
pub mod qos;
pub mod requests;
pub mod scheduling;
pub mod sizing;
pub mod teams;
