//! The web report as a service.

pub mod access;
pub mod base_path;

pub use base_path::BasePath;
