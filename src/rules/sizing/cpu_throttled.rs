//! A container that its CPU limit keeps waiting.

use super::{
    UsageCheck,
    verdict::{Subject, Verdict},
};
use crate::{
    analysis::sizing::explain,
    model::{Severity, text},
    rules::{Family, Rule},
};

pub const RULE: Rule = Rule {
    id: "cpu-throttled",
    family: Family::Sizing,
    severity: Severity::Warning,
    summary: "A container was throttled in 25% of its scheduler periods, in at least 3 of the last 24 hours.",
    why: "A container that spends its CPU limit early in a 100 ms period waits for the next, even on an idle node. \
          That adds latency while average use still looks low. It needs Prometheus. Hours under an earlier limit, \
          and containers that hardly run, do not count.",
    fix: "Raise the CPU limit, or remove it unless the pod must stay Guaranteed.",
    needs: &[],
};

pub(super) const CHECK: UsageCheck = UsageCheck {
    rule: &RULE,
    check,
    // Prometheus has no throttling series for a container that is idle or has no limit.
    measured: |container| {
        let usage = &container.evidence.usage;
        usage.monitored_lately || !usage.throttled_percents.is_empty()
    },
    lacking: "throttling is only known through Prometheus (--prometheus-url)",
    is_waste: false,
};

fn check(subject: &Subject) -> Option<Verdict> {
    let (container, settings) = (subject.container, subject.settings);
    let usage = &container.evidence.usage;
    let limit = container.current.cpu_limit.filter(|_| usage.is_throttled(settings))?;
    let worst = usage.throttled_hours(settings).max()?;
    let message = format!(
        "{} was throttled by its {limit} CPU limit in {} of the last day, in up to {worst}% of its periods.",
        subject.title(),
        text::count(usage.throttled_hours(settings).count(), "hour")
    );
    let verdict = Verdict::new(message, container.advice.values.cpu_only()).remark(
        (!subject.sizing.guaranteed).then_some("Or remove the CPU limit: the request alone secures its share."),
    );
    Some(verdict.because(explain::cpu_request(subject.sizing, container)).danger(f64::from(worst) / 100.0))
}
