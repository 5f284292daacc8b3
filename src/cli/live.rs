//! The flags that reach a live cluster.
