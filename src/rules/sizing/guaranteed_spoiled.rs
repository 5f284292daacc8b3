//! A helper container that keeps an otherwise Guaranteed pod from its class.

use super::{
    no_requests::{GUESSED, STARTING_POINT},
    verdict::{Subject, Verdict},
};
use crate::{
    analysis::{
        qos,
        sizing::{ContainerSizing, Source, Values, formula},
    },
    model::{Role, Severity},
    rules::{Family, Rule},
};

pub const RULE: Rule = Rule {
    id: "guaranteed-spoiled",
    family: Family::Sizing,
    severity: Severity::Warning,
    summary: "The main container's requests equal its limits, but a helper makes the pod Burstable.",
    why: "The class is the whole pod's: one init container or sidecar without equal CPU and memory requests and limits \
          decides it. The main container then loses its `oom_score_adj` of -997, and any exclusive CPUs.",
    fix: "Give the helper CPU and memory limits, and requests equal to them. An init container can take the main \
          container's values at no cost, since the two never run together.",
    needs: &[],
};

fn is_exact(container: &ContainerSizing) -> bool {
    let Values { cpu_request, cpu_limit, memory_request, memory_limit } = container.current;
    cpu_limit.is_some() && memory_limit.is_some() && (cpu_request, memory_request) == (cpu_limit, memory_limit)
}

pub fn check(subject: &Subject) -> Option<Verdict> {
    let (sizing, helper) = (subject.sizing, subject.container);
    let shortfall = qos::shortfall(&subject.spec.resources).filter(|_| sizing.pod_level.is_none())?;
    let own = || sizing.containers.iter().filter(|own| own.role == Role::Regular && own.source == Source::Template);
    // The main container is the largest; or the first, if that one states no size.
    let first = own().next()?;
    let largest = own().rev().max_by_key(|own| own.current.memory_request)?;
    let main = if first.current.memory_request.is_none() { first } else { largest };
    if !is_exact(main) || main.name == helper.name || own().filter(|own| !is_exact(own)).count() > 1 {
        return None;
    }
    let (current, usage) = (helper.current, &helper.evidence.usage);
    let measured = Values {
        cpu_limit: usage.cpu_peak.map(|peak| formula::scaled_cpu(peak, formula::LIMIT_HEADROOM).max(STARTING_POINT.0)),
        memory_limit: usage.memory_peak.map(formula::memory_limit).max(helper.advice.values.memory_request),
        ..Values::default()
    };
    let free = if helper.role == Role::Init { main.current } else { Values::default() };
    let cpu = current.cpu_limit.unwrap_or_else(|| {
        measured.cpu_limit.max(free.cpu_limit).unwrap_or(STARTING_POINT.0).max(current.cpu_request.unwrap_or_default())
    });
    let memory = helper.advice.values.memory_limit.or(current.memory_limit).unwrap_or_else(|| {
        let wanted = measured.memory_limit.max(free.memory_limit).unwrap_or(STARTING_POINT.1);
        wanted.max(current.memory_request.unwrap_or_default())
    });
    let remark = match current.memory_limit {
        None if helper.role != Role::Init && usage.memory_peak.is_none() => Some(GUESSED),
        None => Some("It had no memory limit: check that this one covers its peaks."),
        Some(_) => None,
    };
    let message = format!(
        "The pod is Burstable although `{}` is sized for Guaranteed: {} {shortfall}.",
        main.name,
        helper.title()
    );
    let change = Values {
        cpu_request: Some(cpu),
        cpu_limit: Some(cpu),
        memory_request: Some(memory),
        memory_limit: Some(memory),
    };
    Some(Verdict::new(message, change).remark(remark))
}
