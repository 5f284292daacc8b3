//! Tests of sizing.
