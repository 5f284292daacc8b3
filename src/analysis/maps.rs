//! The standard maps with a faster hasher, for those that a large scan reads millions of times.
//!
//! hashbrown's own would make whatever an engine borrows have to outlive its destructor.

use hashbrown::DefaultHashBuilder;

pub(crate) type HashMap<Key, Value> = std::collections::HashMap<Key, Value, DefaultHashBuilder>;
pub(super) type HashSet<Key> = std::collections::HashSet<Key, DefaultHashBuilder>;
