//! View models for placement.
