//! Small builders for unit tests, so that a case states only what matters to it.

use std::sync::Arc;

use crate::model::*;

/// From `app=web tier=front`.
pub fn labels(pairs: &str) -> Labels {
    let pairs = pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

/// From `cpu=100m memory=64Mi`.
pub fn amounts(pairs: &str) -> ResourceList {
    labels(pairs).into_iter().map(|(name, amount)| (name, amount.parse().unwrap())).collect()
}

pub fn resources(requests: &str, limits: &str) -> Resources {
    Resources { requests: amounts(requests), limits: amounts(limits) }
}

pub fn container(name: &str, role: Role, requests: &str, limits: &str) -> Container {
    Container { name: name.to_owned(), role, resources: resources(requests, limits), ..Container::default() }
}

pub fn spec(containers: impl IntoIterator<Item = Container>) -> PodSpec {
    PodSpec { containers: containers.into_iter().collect(), ..PodSpec::default() }
}

/// A bare, unscheduled pod in the namespace `shop`.
pub fn pod(name: &str, spec: PodSpec) -> Pod {
    Pod {
        namespace: "shop".to_owned(),
        name: name.to_owned(),
        uid: format!("uid-{name}"),
        workload: Arc::new(WorkloadRef::new("shop", kind::POD, name)),
        template: Arc::new(PodTemplate { spec, ..PodTemplate::default() }),
        ..Pod::default()
    }
}
