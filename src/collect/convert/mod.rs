//! Turns the JSON of one API object into the model. Scans, dumps, watches and manifests all pass here.
//!
//! Each submodule declares the fields that are read; everything else is passed over unparsed.

mod autoscaler;
mod budget;
pub(crate) mod cause;
mod controller;
mod event;
mod field;
mod heap;
mod malformed;
mod meta;
mod node;
mod objects;
mod placement;
mod pod;
mod spec;
#[cfg(test)]
mod tests;
mod volume;

use std::sync::Arc;

pub use malformed::skipped;
use serde::Deserialize;
use serde_json::Value;

pub use super::kinds::ApiResource;
use crate::model::{Input, Object, Skipped, TemplatePool, Time, WorkloadRef};

/// Holds every distinct template that it has seen, so a long watch should renew it now and then.
#[derive(Debug)]
pub struct Converter {
    annotation_keys: Vec<String>,
    default_namespace: String,
    templates: TemplatePool,
    compact: bool,
    unresolved: Arc<WorkloadRef>,
    newest: Option<Time>,
    last_times: ObjectTimes,
}

/// The timestamps of one object.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ObjectTimes {
    pub created: Option<Time>,
    pub newest: Option<Time>,
    /// When a ready node last reported.
    pub heartbeat: Option<Time>,
}

impl Converter {
    /// `annotation_keys` are kept beside the built-in allow-list.
    pub fn new(annotation_keys: &[String]) -> Self {
        Self {
            annotation_keys: annotation_keys.to_vec(),
            default_namespace: "default".to_owned(),
            templates: TemplatePool::default(),
            compact: false,
            unresolved: Arc::default(),
            newest: None,
            last_times: ObjectTimes::default(),
        }
    }

    /// Whether the pods of a StatefulSet share a template. See [`crate::model::OwnParts`].
    pub(super) fn compact(self, compact: bool) -> Self {
        Self { compact, ..self }
    }

    /// Where objects that name no namespace belong.
    pub fn in_namespace(self, namespace: &str) -> Self {
        Self { default_namespace: namespace.to_owned(), ..self }
    }

    /// The newest creation, status, event or metrics time so far, dropped events included.
    pub fn newest(&self) -> Option<Time> {
        self.newest
    }

    /// Of the object that was converted last, even if it was dropped.
    pub(super) fn last_times(&self) -> ObjectTimes {
        self.last_times
    }

    /// `None` for an event that no report reads.
    pub fn convert(&mut self, resource: &ApiResource, json: &[u8]) -> Result<Option<Object>, Skipped> {
        self.last_times = ObjectTimes::default();
        // The strict check is several times faster. A stray byte in an env value must not cost its pod.
        let text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Into::into);
        let converted = self.convert_text(resource, &text).or_else(|reason| match with_whole_numbers(&text) {
            Some(rewritten) => self.convert_text(resource, &rewritten),
            None => Err(reason),
        });
        converted.map_err(|reason| skipped(Some(resource), text.as_bytes(), reason))
    }

    fn convert_text(&mut self, resource: &ApiResource, json: &str) -> Result<Option<Object>, String> {
        match resource.input {
            Some(Input::Pods) => self.read(json, Self::pod),
            Some(Input::Events) => self.read(json, Self::event),
            Some(Input::Nodes) => self.read(json, Self::node),
            Some(Input::NodePools) => self.read(json, Self::node_pool),
            Some(Input::Namespaces) => self.read(json, Self::namespace),
            Some(Input::PriorityClasses) => self.read(json, Self::priority_class),
            Some(Input::HorizontalPodAutoscalers) => self.read(json, Self::hpa),
            Some(Input::VerticalPodAutoscalers) => self.read(json, Self::vpa),
            Some(Input::LimitRanges) => self.read(json, Self::limit_range),
            Some(Input::PersistentVolumes) => self.read(json, Self::volume),
            Some(Input::PersistentVolumeClaims) => self.read(json, Self::claim),
            Some(Input::PodMetrics) => self.read(json, Self::usage),
            Some(Input::PodDisruptionBudgets) => self.read(json, Self::budget),
            Some(Input::ResourceQuotas) => self.read(json, Self::quota),
            Some(Input::RuntimeClasses) => self.read(json, Self::runtime_class),
            Some(Input::StorageClasses) => self.read(json, Self::storage_class),
            Some(Input::ScaledObjects) => self.read(json, Self::scaled_object),
            _ => self.read(json, |converter, api| converter.controller(resource, api)),
        }
    }

    fn read<'a, Api: Deserialize<'a>, Made: Into<Option<Object>>>(
        &mut self,
        json: &'a str,
        convert: impl FnOnce(&mut Self, Api) -> Result<Made, &'static str>,
    ) -> Result<Option<Object>, String> {
        let api = serde_json::from_str(json).map_err(|error| malformed::reason(json, &error))?;
        Ok(convert(self, api)?.into())
    }

    /// Fills in what a manifest may leave out.
    fn identify<'a>(&mut self, mut meta: meta::Meta<'a>) -> Result<meta::Meta<'a>, &'static str> {
        if meta.name.is_empty() {
            meta.name = meta.generate_name.trim_end_matches('-').to_owned();
        }
        if meta.namespace.is_empty() {
            meta.namespace.clone_from(&self.default_namespace);
        }
        self.last_times.created = meta.creation_timestamp.0;
        self.saw(meta.creation_timestamp.0);
        if meta.name.is_empty() { Err("it has no name") } else { Ok(meta) }
    }

    fn saw(&mut self, time: Option<Time>) {
        self.newest = self.newest.max(time);
        self.last_times.newest = self.last_times.newest.max(time);
    }
}

/// Go writes a large whole number that passed through a float as `2e+09`, and kubectl takes that for an integer.
/// `None` if the object has no such number.
fn with_whole_numbers(json: &str) -> Option<String> {
    fn rewrite(value: &mut Value) -> usize {
        match value {
            Value::Array(items) => items.iter_mut().map(rewrite).sum(),
            Value::Object(members) => members.values_mut().map(rewrite).sum(),
            Value::Number(number) if number.is_f64() => {
                let whole = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e15);
                whole.map(|float| *number = (float as i64).into()).into_iter().count()
            }
            _ => 0,
        }
    }
    let mut object = serde_json::from_str(json).ok()?;
    (rewrite(&mut object) > 0).then(|| object.to_string())
}
