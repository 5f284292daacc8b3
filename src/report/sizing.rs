//! View models for sizing.
