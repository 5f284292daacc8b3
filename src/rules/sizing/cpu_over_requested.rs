//! CPU that is reserved and seldom used.

use super::{
    NO_WEEK, UsageCheck,
    verdict::{Subject, Verdict},
};
use crate::{
    analysis::sizing::explain,
    model::{Bytes, Severity, text},
    rules::{Family, Rule},
};

pub const RULE: Rule = Rule {
    id: "cpu-over-requested",
    family: Family::Sizing,
    severity: Severity::Info,
    summary: "A CPU request is at least 1.5 times the advice, and wastes 200m or more over all replicas.",
    why: "Requests fill nodes whether or not they are used. It needs 7 days of samples. A Guaranteed container is \
          flagged only on Prometheus data, since its limit falls with its request. Throttled containers, and \
          workloads whose values a VPA sets, are not flagged.",
    fix: "Lower the request to the advice. If an HPA scales on utilisation, change its target too, as the finding says.",
    needs: &[],
};

pub(super) const CHECK: UsageCheck = UsageCheck {
    rule: &RULE,
    check,
    measured: |container| container.evidence.usage.has_week_of_cpu(),
    lacking: NO_WEEK,
    is_waste: true,
};

fn check(subject: &Subject) -> Option<Verdict> {
    let (container, settings) = (subject.container, subject.settings);
    let (request, advised) = (container.current.cpu_request?, container.advice.values.cpu_request?);
    let waste = subject.waste().0.filter(|waste| *waste >= settings.min_cpu_waste.millicores())?;
    if (request.0 as f64) < advised.0 as f64 * settings.over_requested_ratio {
        return None;
    }
    let message = format!(
        "{} requests {request} CPU and uses {} at its 95th percentile: {waste} CPU to reclaim over {}.",
        subject.title(),
        container.evidence.usage.cpu_p95?,
        text::count(subject.replicas(), "replica")
    );
    let pinned = subject.sizing.guaranteed && request.0 % 1000 == 0 && advised.0 % 1000 != 0;
    let verdict = Verdict::new(message, container.advice.values.cpu_only())
        .remark(pinned.then_some("If it relies on exclusive CPUs, round up to whole cores."));
    Some(verdict.because(explain::cpu_request(subject.sizing, container)).waste(waste, Bytes(0)))
}
