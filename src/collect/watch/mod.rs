//! Follows pods and events as they change.
