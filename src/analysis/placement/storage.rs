//! Claims and volumes by name, and who uses the claims that only one pod may use.

use std::collections::HashMap;

use crate::model::{PersistentVolume, Pod, Snapshot, VolumeClaim};

type ClaimName<'a> = (&'a str, &'a str);

pub struct Storage<'a> {
    claims: HashMap<ClaimName<'a>, &'a VolumeClaim>,
    volumes: HashMap<&'a str, &'a PersistentVolume>,
    /// The live pods that mount each ReadWriteOncePod claim.
    sole_users: HashMap<ClaimName<'a>, Vec<&'a Pod>>,
}

impl<'a> Storage<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let claims: HashMap<_, _> =
            snapshot.claims.iter().map(|claim| ((&*claim.namespace, &*claim.name), claim)).collect();
        let mut sole_users: HashMap<_, Vec<_>> = HashMap::new();
        for pod in snapshot.pods.iter().filter(|pod| !pod.is_finished()) {
            let names = pod.volume_claims().iter().map(|name| (&*pod.namespace, &**name));
            for name in names.filter(|name| claims.get(name).is_some_and(|claim| claim.single_pod)) {
                sole_users.entry(name).or_default().push(pod);
            }
        }
        Self { claims, volumes: snapshot.volumes.iter().map(|volume| (&*volume.name, volume)).collect(), sole_users }
    }

    pub(crate) fn claim(&self, namespace: &str, name: &str) -> Option<&'a VolumeClaim> {
        let claims: &HashMap<ClaimName, &'a VolumeClaim> = &self.claims;
        claims.get(&(namespace, name)).copied()
    }

    pub fn volume_of(&self, namespace: &str, claim: &str) -> Option<&'a PersistentVolume> {
        let claim = self.claim(namespace, claim).filter(|claim| claim.bound)?;
        self.volumes.get(claim.volume.as_deref()?).copied()
    }

    /// Empty unless the claim is ReadWriteOncePod.
    pub(crate) fn sole_users(&self, claim: &'a VolumeClaim) -> &[&'a Pod] {
        self.sole_users.get(&(&*claim.namespace, &*claim.name)).map_or(&[], Vec::as_slice)
    }
}
