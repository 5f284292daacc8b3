//! View models for stability.
