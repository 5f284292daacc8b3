//! Tests of stability.
