//! What a sizing rule is given, and what it answers.

use crate::{
    analysis::sizing::{
        ContainerSizing, Settings, Sizing, formula,
        patch::{self, Change},
    },
    model::{Bytes, Container, Finding, Millicores, ResourceList, Resources, Severity, text},
    rules::Rule,
};

pub type Check = fn(&Subject) -> Option<Verdict>;

/// One container of a workload.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub sizing: &'a Sizing,
    pub container: &'a ContainerSizing,
    /// Its amounts as written, which `container` holds rounded.
    pub spec: &'a Container,
    pub settings: &'a Settings,
    /// The CPU of the cluster's largest node.
    pub largest_node: Option<Millicores>,
    /// Set when it stands for all pods that take an injector's default.
    pub shared_replicas: Option<usize>,
}

impl Subject<'_> {
    pub fn replicas(&self) -> usize {
        self.shared_replicas.unwrap_or(self.sizing.replicas)
    }

    /// The container, to open a sentence.
    pub fn title(&self) -> String {
        text::capitalized(&self.container.title())
    }

    /// The amounts of a change that it does not have already.
    pub fn news(&self, change: &Resources) -> Resources {
        let current = Resources::from(self.container.current);
        let unlike = |new: &ResourceList, old: &ResourceList| {
            new.iter().filter(|(name, amount)| old.get(name) != Some(*amount)).collect()
        };
        Resources {
            requests: unlike(&change.requests, &current.requests),
            limits: unlike(&change.limits, &current.limits),
        }
    }

    /// What the advice frees over all replicas, where it frees any.
    pub fn waste(&self) -> (Option<Millicores>, Option<Bytes>) {
        let (cpu, memory) = self.sizing.surplus(self.container);
        let scaled =
            |own: i64| (own > 0).then(|| (own / self.sizing.replicas as i64).saturating_mul(self.replicas() as i64));
        (cpu.and_then(|own| scaled(own.0)).map(Millicores), memory.and_then(|own| scaled(own.0)).map(Bytes))
    }
}

pub struct Verdict {
    pub message: String,
    /// The new amounts.
    pub change: Resources,
    /// Said after the new amounts.
    pub remark: Option<&'static str>,
    /// `None` for the rule's usual one.
    pub severity: Option<Severity>,
    pub weight: f64,
    pub evidence: Vec<String>,
}

impl Verdict {
    pub fn new(message: String, change: impl Into<Resources>) -> Self {
        Self {
            message,
            change: change.into(),
            remark: None,
            severity: None,
            weight: Finding::DANGER,
            evidence: Vec::new(),
        }
    }

    /// Ranks a danger by how many times over its bound the container is.
    pub fn danger(self, ratio: f64) -> Self {
        Self { weight: Finding::DANGER + ratio.min(100.0), ..self }
    }

    /// Ranks waste by its total, below every danger.
    pub fn waste(self, cpu: Millicores, memory: Bytes) -> Self {
        let cores = formula::in_cores(cpu, memory);
        Self { weight: (Finding::DANGER - 1.0) * cores / (cores + 10.0), ..self }
    }

    pub fn because(mut self, reason: String) -> Self {
        self.evidence.push(reason);
        self
    }

    pub fn remark(self, remark: Option<&'static str>) -> Self {
        Self { remark, ..self }
    }

    pub fn severity_if(self, applies: bool, severity: Severity) -> Self {
        Self { severity: applies.then_some(severity).or(self.severity), ..self }
    }

    pub fn into_finding(self, rule: &Rule, subject: &Subject) -> Finding {
        let (sizing, name) = (subject.sizing, &subject.container.name);
        let changes = [Change::new(name, self.change.clone())];
        let mut fix = vec![format!("Give `{name}` {}.", patch::describe(&subject.news(&self.change)))];
        fix.extend(self.remark.map(str::to_owned));
        fix.extend(patch::caveats(sizing, &changes));
        rule.finding(&sizing.id, self.message, fix.join(" "))
            .in_container(name)
            .with_severity(self.severity.unwrap_or(rule.severity))
            .with_weight(self.weight)
            .with_evidence(self.evidence)
            .with_snippets(patch::snippets(sizing, &changes))
    }
}
