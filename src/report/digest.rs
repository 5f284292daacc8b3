//! View models for digest.
