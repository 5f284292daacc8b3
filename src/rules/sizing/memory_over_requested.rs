//! Memory that is reserved and never used.

use super::{
    NO_WEEK, UsageCheck,
    verdict::{Subject, Verdict},
};
use crate::{
    analysis::sizing::explain,
    model::{Millicores, Severity, text},
    rules::{Family, Rule},
};

pub const RULE: Rule = Rule {
    id: "memory-over-requested",
    family: Family::Sizing,
    severity: Severity::Info,
    summary: "A memory request is at least 1.5 times the advice, and wastes 256Mi or more over all replicas.",
    why: "No other pod can be scheduled into reserved memory, so it is paid for in nodes. It needs 7 days of samples. \
          A Guaranteed container is flagged only on Prometheus data, since its limit falls with its request. \
          Workloads whose values a VPA sets are left to it.",
    fix: "Lower the request to the advice, which stays above every peak and OOM kill of the last 35 days.",
    needs: &[],
};

pub(super) const CHECK: UsageCheck = UsageCheck {
    rule: &RULE,
    check,
    measured: |container| container.evidence.usage.has_week_of_memory(),
    lacking: NO_WEEK,
    is_waste: true,
};

fn check(subject: &Subject) -> Option<Verdict> {
    let (container, settings) = (subject.container, subject.settings);
    let (request, advised) = (container.current.memory_request?, container.advice.values.memory_request?);
    let waste = subject.waste().1.filter(|waste| *waste >= settings.min_memory_waste.bytes())?;
    if (request.0 as f64) < advised.0 as f64 * settings.over_requested_ratio {
        return None;
    }
    let message = format!(
        "{} requests {request} of memory and peaked at {}: {waste} to reclaim over {}.",
        subject.title(),
        container.evidence.usage.memory_peak?,
        text::count(subject.replicas(), "replica")
    );
    let verdict = Verdict::new(message, container.memory_request_change());
    Some(verdict.because(explain::memory_request(subject.sizing, container)).waste(Millicores(0), waste))
}
