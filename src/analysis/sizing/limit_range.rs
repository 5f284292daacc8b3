//! What a namespace's LimitRanges mean for a container's values and for the advice.

use super::{Advice, Basis, formula};
use crate::{
    analysis::{cluster::Workload, defaults},
    model::{Bytes, CPU, Container, LimitRange, MEMORY, Millicores, Resources},
};

/// Says so if a LimitRange, and not the manifest, gave the container some of its values.
pub fn defaulted(workload: &Workload, container: &Container, ranges: &[&LimitRange]) -> Option<String> {
    let template = workload.controller.and_then(|own| own.template.as_ref());
    let written = template.and_then(|template| template.spec.container(&container.name));
    let gives = |range: &&&LimitRange| {
        let (requests, limits) = defaults::defaults_of(range);
        written.is_some_and(|Container { resources: own, .. }| {
            [CPU, MEMORY].into_iter().filter(|name| own.limits.get(name).is_none()).any(|name| {
                let took = |given: Option<_>, has| given.is_some() && given == has;
                took(limits.get(name), container.resources.limits.get(name))
                    || (own.requests.get(name).is_none()
                        && took(requests.get(name), container.resources.requests.get(name)))
            })
        })
    };
    let recorded = || {
        let record = workload.running().annotations.get("kubernetes.io/limit-ranger")?;
        let ending = format!("container {}", container.name);
        record.split("; ").any(|part| part.ends_with(&ending)).then(|| "A LimitRange".to_owned())
    };
    let who = ranges.iter().find(gives).map(|range| format!("The LimitRange `{}`", range.name)).or_else(recorded)?;
    Some(format!(
        "{who} sets the values that the manifest leaves out for `{}`; stating them overrides it.",
        container.name
    ))
}

/// Raises the advice to the minimums and ratios that admission enforces.
pub fn conform(advice: &mut Advice, ranges: &[&LimitRange]) {
    for range in ranges {
        let values = &mut advice.values;
        let least = |name, limit: Option<i64>| {
            let ratio = range.max_limit_request_ratio.positive(name)?.millicores().0 as f64 / 1000.0;
            Some((limit? as f64 / ratio).ceil() as i64)
        };
        let by_ratio = least(CPU, values.cpu_limit.map(|own| own.0)).map(Millicores);
        let floor = range.min.cpu().max(by_ratio);
        if values.cpu_request.is_some() && values.cpu_request < floor {
            values.cpu_limit = values.cpu_limit.and(values.cpu_limit.max(floor));
            (values.cpu_request, advice.cpu_request) = (floor, Basis::LimitRange);
        }
        let by_ratio = least(MEMORY, values.memory_limit.map(|own| own.0)).map(Bytes);
        if values.memory_request.is_some() && values.memory_request < range.min.memory().max(by_ratio) {
            let rounded = by_ratio.map(|least| formula::scaled_memory(least, 1.0)).min(values.memory_limit);
            let floor = range.min.memory().max(rounded);
            values.memory_limit = values.memory_limit.and(values.memory_limit.max(floor));
            (values.memory_request, advice.memory_request) = (floor, Basis::LimitRange);
        }
    }
}

/// Says so if the advice is above a maximum. It is not lowered: the container needs what it needs.
pub fn exceeded(advice: &Advice, container: &str, ranges: &[&LimitRange]) -> Option<String> {
    let advised = Resources::from(advice.values);
    ranges.iter().find_map(|range| {
        let (name, max) = range.max.iter().find(|(name, max)| advised.requests.get(name).max(advised.limits.get(name)) > Some(*max))?;
        Some(format!(
            "The advice for `{container}` is above the {name} maximum of {max} in the LimitRange `{}`. Raise that first, or new pods are refused.",
            range.name
        ))
    })
}
