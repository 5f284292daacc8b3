//! A sentence that keeps its figures as values, so that they can be compared or hidden.

use std::{borrow::Cow, fmt};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::model::{Bytes, Millicores, Quantity, Time, WorkloadRef, is_default, text};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    /// Each `{name}` stands for a fact. Text from a cluster is always a fact, so it is never searched for braces.
    template: Cow<'static, str>,
    pub facts: Vec<Fact>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    pub name: Cow<'static, str>,
    #[serde(flatten)]
    pub amount: Amount,
    /// The workload that it describes, if that is not the finding's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub of: Option<Box<WorkloadRef>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amount {
    /// A number and the noun, in the singular, that it counts.
    Count(u64, Cow<'static, str>),
    Number(i64),
    Bytes(Bytes),
    Millicores(Millicores),
    Quantity(Quantity),
    Seconds(i64),
    Time(Time),
    /// No figure: a name or a clause.
    Text(String),
}

impl Statement {
    pub fn new(template: &'static str) -> Self {
        Self { template: template.into(), facts: Vec::new() }
    }

    pub fn amount(mut self, name: &'static str, amount: impl Into<Amount>) -> Self {
        self.facts.push(Fact { name: name.into(), amount: amount.into(), of: None });
        self
    }

    /// A figure or a name of another workload. Keep it to the evidence, of which a reader gets only what they may see.
    pub fn amount_of(mut self, name: &'static str, amount: impl Into<Amount>, workload: &WorkloadRef) -> Self {
        self.facts.push(Fact { name: name.into(), amount: amount.into(), of: Some(Box::new(workload.clone())) });
        self
    }

    /// Reads `1 pod` or `3 pods`.
    pub fn count(self, name: &'static str, number: impl TryInto<u64>, noun: &'static str) -> Self {
        self.amount(name, Amount::Count(number.try_into().unwrap_or(0), noun.into()))
    }

    pub fn number(self, name: &'static str, number: impl TryInto<i64>) -> Self {
        self.amount(name, Amount::Number(number.try_into().unwrap_or(i64::MAX)))
    }

    pub fn text(self, name: &'static str, text: impl fmt::Display) -> Self {
        self.amount(name, Amount::Text(text.to_string()))
    }

    pub(super) fn others(&self) -> impl Iterator<Item = &WorkloadRef> {
        self.facts.iter().filter_map(|fact| fact.of.as_deref())
    }

    pub(super) fn has_figures(&self) -> bool {
        self.facts.iter().any(|fact| fact.of.is_some() || !matches!(fact.amount, Amount::Text(_)))
    }
}

impl fmt::Display for Statement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = self.template.split('{');
        f.write_str(parts.next().unwrap_or_default())?;
        let named = |(name, rest)| Some((self.facts.iter().find(|fact| fact.name == name)?, rest));
        parts.try_for_each(|part| match part.split_once('}').and_then(named) {
            Some((fact, rest)) => write!(f, "{}{rest}", fact.amount),
            None => write!(f, "{{{part}"),
        })
    }
}

/// A sentence without figures.
impl From<String> for Statement {
    fn from(sentence: String) -> Self {
        Self::new("{sentence}").amount("sentence", Amount::Text(sentence))
    }
}

impl From<&str> for Statement {
    fn from(sentence: &str) -> Self {
        sentence.to_owned().into()
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(number, noun) => f.write_str(&text::count(number, noun)),
            Self::Number(number) => number.fmt(f),
            Self::Bytes(bytes) => bytes.fmt(f),
            Self::Millicores(millicores) => millicores.fmt(f),
            Self::Quantity(quantity) => quantity.fmt(f),
            Self::Seconds(seconds) => {
                f.write_str(&text::duration(TimeDelta::try_seconds(*seconds).unwrap_or_default()))
            }
            Self::Time(time) => f.write_str(&text::minute(*time)),
            Self::Text(text) => f.write_str(text),
        }
    }
}

impl From<Bytes> for Amount {
    fn from(bytes: Bytes) -> Self {
        Self::Bytes(bytes)
    }
}

impl From<Millicores> for Amount {
    fn from(millicores: Millicores) -> Self {
        Self::Millicores(millicores)
    }
}

impl From<Quantity> for Amount {
    fn from(quantity: Quantity) -> Self {
        Self::Quantity(quantity)
    }
}

impl From<TimeDelta> for Amount {
    fn from(span: TimeDelta) -> Self {
        Self::Seconds(span.num_seconds())
    }
}

impl From<Time> for Amount {
    fn from(time: Time) -> Self {
        Self::Time(time)
    }
}
