//! A container that is about to be OOM-killed.

use super::{
    NO_SAMPLES, UsageCheck, suspicious_quantity,
    verdict::{Subject, Verdict},
};
use crate::{
    analysis::sizing::explain,
    model::Severity,
    rules::{Family, Rule},
};

pub const RULE: Rule = Rule {
    id: "memory-near-limit",
    family: Family::Sizing,
    severity: Severity::Warning,
    summary: "A container's working set reached 90% of its memory limit in the last 14 days.",
    why: "At the limit the kernel kills it, and samples miss short peaks, so it has less room than it seems. It is \
          `critical` while the newest sample is that high. The working set includes active page cache, so a \
          database may sit near its limit and survive.",
    fix: "Raise the limit, and the request with it. If use climbs until each restart, look for a leak instead.",
    needs: &[],
};

pub(super) const CHECK: UsageCheck = UsageCheck {
    rule: &RULE,
    check,
    measured: |container| container.evidence.usage.memory_peak.is_some(),
    lacking: NO_SAMPLES,
    is_waste: false,
};

fn check(subject: &Subject) -> Option<Verdict> {
    let (container, settings) = (subject.container, subject.settings);
    let (peak, limit) = (container.evidence.usage.memory_peak?, container.current.memory_limit?);
    if !settings.is_near(peak, limit) || suspicious_quantity::is_typo(limit) {
        return None;
    }
    let share = peak.0 as f64 / limit.0 as f64;
    let now = container.evidence.memory_now;
    let message = format!(
        "{} peaked at {peak}, {:.0}% of its {limit} memory limit{}.",
        subject.title(),
        (share * 100.0).floor(),
        now.map(|now| format!(", and uses {now} now")).unwrap_or_default()
    );
    let verdict = Verdict::new(message, container.advice.values.memory_only())
        .because(explain::memory_request(subject.sizing, container))
        .severity_if(now.is_some_and(|now| settings.is_near(now, limit)), Severity::Critical);
    // Being killed outranks being evicted or slow, whatever their ratios.
    Some(Verdict { weight: verdict.weight + 100.0 + share.min(100.0), ..verdict })
}
