//! Each pod's newest reading of metrics.k8s.io.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::model::PodUsage;

/// A map would hold the namespace and the name beside each reading, in five times the room.
pub(super) struct UsageIndex<'a> {
    readings: HashTable<&'a PodUsage>,
    hasher: DefaultHashBuilder,
}

impl<'a> UsageIndex<'a> {
    pub fn new(all: &'a [PodUsage]) -> Self {
        let (mut readings, hasher) = (HashTable::with_capacity(all.len()), DefaultHashBuilder::default());
        let hash = |usage: &&PodUsage| hasher.hash_one(key(usage));
        for usage in all {
            let entry = readings.entry(hash(&usage), |known: &&PodUsage| key(known) == key(usage), hash);
            let newest = entry.or_insert(usage).into_mut();
            if usage.time > newest.time {
                *newest = usage;
            }
        }
        Self { readings, hasher }
    }

    pub fn get(&self, namespace: &str, pod: &str) -> Option<&'a PodUsage> {
        self.readings.find(self.hasher.hash_one((namespace, pod)), |usage| key(usage) == (namespace, pod)).copied()
    }
}

fn key(usage: &PodUsage) -> (&str, &str) {
    (&usage.namespace, &usage.pod)
}
