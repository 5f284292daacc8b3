//! Placement: against recorded answers of Kubernetes, against brute force, and in small scenes.

mod autoscaling;
mod contradictions;
mod filters;
mod recorded;
pub mod replicas;
mod reports;
pub mod scene;
mod unschedulable;
