//! The catalogue of rules. Each family judges a [`crate::analysis::cluster::Cluster`] with what else
//! it needs, and adds to one [`Evaluation`]. A rule's file holds its [`Rule`] and its check.

pub(crate) mod availability;
mod deadlocked_fixes;
pub mod placement;
pub mod resilience;
pub mod sizing;
pub mod stability;
pub mod suppression;

use crate::model::{Coverage, Detail, Finding, Input, Severity, WorkloadRef, text};
pub use crate::model::{Family, NotEvaluated};

/// A rule's identity and documentation. docs/rules.md is generated from these.
#[derive(Debug)]
pub struct Rule {
    pub id: &'static str,
    pub family: Family,
    /// The usual severity; a finding may state another.
    pub severity: Severity,
    /// What is flagged, in one sentence.
    pub summary: &'static str,
    /// Why it matters, and when the severity differs.
    pub why: &'static str,
    /// The remedy in general; each finding gives its own.
    pub fix: &'static str,
    /// What it needs besides pods. Where one of these was not read, it is not evaluated.
    pub needs: &'static [Input],
}

/// The rules of a family's table, as a constant. `$entry => $rule` says where an entry has its rule.
macro_rules! rules_of {
    ($table:ident, $entry:pat => $rule:expr) => {
        &{
            let $entry = &$table[0];
            let (mut rules, mut at) = ([$rule; $table.len()], 0);
            while at < $table.len() {
                let $entry = &$table[at];
                rules[at] = $rule;
                at += 1;
            }
            rules
        }
    };
}
use rules_of;

pub fn all() -> impl Iterator<Item = &'static Rule> {
    [availability::RULES, stability::RULES, placement::RULES, resilience::RULES, sizing::RULES]
        .into_iter()
        .flatten()
        .copied()
}

pub fn by_id(id: &str) -> Option<&'static Rule> {
    all().find(|rule| rule.id == id)
}

impl Rule {
    /// A finding of this rule, with its usual severity and the least weight of a danger.
    pub fn finding(&self, subject: &WorkloadRef, message: impl Into<String>, fix: impl Into<String>) -> Finding {
        Finding {
            rule: self.id,
            severity: self.severity,
            subject: subject.clone(),
            container: None,
            message: message.into(),
            fix: fix.into(),
            weight: Finding::DANGER,
            detail: Detail::default(),
        }
    }

    /// Whether the scan read all that this rule needs to judge this namespace.
    pub fn has_input(&self, coverage: &Coverage, namespace: &str) -> bool {
        self.needs.iter().all(|input| coverage.covers(*input, namespace))
    }
}

#[derive(Debug, Default)]
pub struct Evaluation {
    pub findings: Vec<Finding>,
    pub not_evaluated: Vec<NotEvaluated>,
    /// Single subjects that a rule could not judge, as for want of samples. Their findings stay open.
    pub undecided: Vec<(&'static str, WorkloadRef)>,
    /// The same for all rules of a family.
    pub undecided_families: Vec<(Family, WorkloadRef)>,
}

impl Evaluation {
    /// States that a rule could judge nothing, for a reason other than its [`Rule::needs`].
    pub fn skip_rule(&mut self, rule: &Rule, reason: impl Into<String>) {
        self.not_evaluated.push(NotEvaluated { rule: rule.id.to_owned(), namespace: None, reason: reason.into() });
    }

    /// Drops the findings that rest on unread input, and records which rules that concerns.
    pub fn respect(&mut self, coverage: &Coverage) {
        let has_input = |finding: &Finding| {
            by_id(finding.rule).is_some_and(|rule| rule.has_input(coverage, &finding.subject.namespace))
        };
        self.findings.retain(has_input);
        deadlocked_fixes::complete(&mut self.findings);
        for rule in all() {
            let gaps = || coverage.gaps.iter().filter(|gap| rule.needs.contains(&gap.input));
            let mut places: Vec<_> = gaps().map(|gap| &gap.namespace).collect();
            places.sort();
            places.dedup();
            for place in places {
                let inputs = gaps().filter(|gap| gap.namespace == *place).map(|gap| gap.input);
                let reason = format!("the scan has no {}", text::list(inputs, usize::MAX));
                self.not_evaluated.push(NotEvaluated { rule: rule.id.to_owned(), namespace: place.clone(), reason });
            }
        }
    }
}
