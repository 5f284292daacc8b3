//! What a sizing rule is given, and what it answers.

use crate::{
    analysis::{
        cluster::Workload,
        sizing::{Change, ContainerSizing, Settings, Sizing, formula, patch},
    },
    model::{Bytes, Container, Finding, Millicores, ResourceList, Resources, Role, Severity, Statement, text},
    rules::Rule,
};

pub type Judge = fn(&SizedContainer) -> Option<Verdict>;

#[derive(Clone, Copy)]
pub struct Check {
    pub judge: Judge,
    /// `None` for a rule that reads the spec alone.
    pub measurements: Option<Measurements>,
    /// Danger stays with its workload. Anything else about an injector's default is reported once for the cluster.
    pub is_danger: bool,
}

/// What a rule needs to have been measured.
#[derive(Clone, Copy)]
pub struct Measurements {
    pub are_there: fn(&ContainerSizing) -> bool,
    /// Why the rule was not evaluated, if no container has them.
    pub if_none: &'static str,
}

pub const NO_SAMPLES: &str = "there are no usage samples, from metrics.k8s.io or Prometheus";
pub const NO_WEEK: &str = "no container has 7 days of usage history yet";

impl Check {
    pub const fn of_spec(judge: Judge) -> Self {
        Self { judge, measurements: None, is_danger: false }
    }

    pub const fn of_waste(judge: Judge, measurements: Measurements) -> Self {
        Self { judge, measurements: Some(measurements), is_danger: false }
    }

    pub const fn of_danger(judge: Judge, measurements: Option<Measurements>) -> Self {
        Self { judge, measurements, is_danger: true }
    }

    /// Init containers seldom run long enough to be measured.
    pub fn applies_to(&self, container: &ContainerSizing) -> bool {
        self.measurements.is_none_or(|needed| container.role != Role::Init && (needed.are_there)(container))
    }
}

/// One container of a workload.
#[derive(Clone, Copy)]
pub struct SizedContainer<'a> {
    pub workload: &'a Workload<'a>,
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

impl SizedContainer<'_> {
    pub fn replicas(&self) -> usize {
        self.shared_replicas.unwrap_or(self.sizing.replicas)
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

    /// What all replicas free if this container follows the advice, where they free any.
    pub fn waste(&self) -> (Option<Millicores>, Option<Bytes>) {
        let (cpu, memory) = self.sizing.freed_by(self.container);
        let total = |each: i64| Some(each.saturating_mul(self.replicas() as i64)).filter(|total| *total > 0);
        (cpu.and_then(|cpu| total(cpu.0)).map(Millicores), memory.and_then(|memory| total(memory.0)).map(Bytes))
    }

    /// A sentence that opens with the container, as `{container}`.
    pub fn statement(&self, template: &'static str) -> Statement {
        Statement::new(template).text("container", text::capitalized(&self.container.title()))
    }
}

pub struct Verdict {
    pub message: Vec<Statement>,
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
    pub fn new(message: Statement, change: impl Into<Resources>) -> Self {
        Self {
            message: vec![message],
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

    /// Adds a sentence to the message.
    pub fn also(mut self, statement: Option<Statement>) -> Self {
        self.message.extend(statement);
        self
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

    pub fn into_finding(self, rule: &Rule, sized: &SizedContainer) -> Finding {
        let (sizing, name) = (sized.sizing, &sized.container.name);
        let changes = [Change::new(name, self.change.clone())];
        let mut fix = vec![format!("Give `{name}` {}.", patch::describe(&sized.news(&self.change)))];
        fix.extend(self.remark.map(str::to_owned));
        self.message
            .into_iter()
            .fold(rule.finding(&sizing.id, "", ""), Finding::stating)
            .in_container(name)
            .with_severity(self.severity.unwrap_or(rule.severity))
            .with_weight(self.weight)
            .with_evidence(self.evidence)
            .with_bare_fix(patch::fix(sizing, &changes, &fix.join(" ")))
    }
}
