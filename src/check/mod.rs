//! Judging manifests.
