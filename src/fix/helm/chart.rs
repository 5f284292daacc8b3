//! Renders a local chart with the user's `helm`, to find the value that fills a field.

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    fix::{
        files::{Files, shown},
        objects,
    },
    model::{ApiObject, FieldChange, PathSegment, text},
};

/// Each costs a rendering.
const MOST_TRIED: usize = 24;

/// A chart as one release has it.
pub struct Rendering<'a> {
    chart: &'a Path,
    release: &'a str,
    namespace: &'a str,
    /// The chart's own values.
    defaults: Value,
    overrides: Value,
    objects: Value,
    /// The fields that differ between any two renderings, such as a generated password.
    random: Vec<Vec<String>>,
}

impl<'a> Rendering<'a> {
    /// The error is a clause.
    pub fn new(
        chart: &'a Path,
        release: &'a str,
        namespace: &'a str,
        overrides: Value,
        files: &Files,
    ) -> Result<Self, String> {
        let defaults =
            files.fragments(&chart.join("values.yaml")).into_iter().next().map_or(json!({}), |fragment| fragment.value);
        let mut rendering =
            Self { chart, release, namespace, defaults, overrides, objects: Value::Null, random: Vec::new() };
        rendering.objects = rendering.render(&rendering.overrides)?;
        rendering.random = objects::differences(&rendering.objects, &rendering.render(&rendering.overrides)?);
        Ok(rendering)
    }

    fn render(&self, overrides: &Value) -> Result<Value, String> {
        // The chart's own values are passed too, since this run may have changed them already.
        let mut values = self.defaults.clone();
        objects::merge(&mut values, overrides);
        let mut command = Command::new("helm");
        command
            .args(["template", "--values=-", &format!("--namespace={}", self.namespace), "--", self.release])
            .arg(self.chart);
        let mut helm = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn())
            .map_err(|error| format!("`helm` cannot be run: {error}"))?;
        // Helm reads all values before it writes anything. If it stops early, its exit status tells.
        _ = helm.stdin.take().map(|mut input| input.write_all(values.to_string().as_bytes()));
        let output = helm.wait_with_output().ok().filter(|output| output.status.success());
        // Its message may quote a secret.
        let failure = || {
            format!("the chart does not render, and `helm template {}` says why", text::shell_word(&shown(self.chart)))
        };
        output.and_then(|output| objects::all_in(&output.stdout)).map(Value::from).ok_or_else(failure)
    }

    fn position(&self, object: &ApiObject) -> Option<usize> {
        self.objects.as_array()?.iter().position(|value| objects::is(value, object, self.namespace))
    }

    pub fn object(&self, object: &ApiObject) -> Option<&Value> {
        self.objects.get(self.position(object)?)
    }

    /// Finds a value that makes this change and no other, takes it over, and returns it with its path.
    pub fn prove(&mut self, object: &ApiObject, change: &FieldChange) -> Option<(Vec<String>, Value)> {
        let (position, mut expected) = (self.position(object)?, self.objects.clone());
        let field = objects::resolve(&expected[position], change)?;
        let old = objects::at(&expected[position], &field).clone();
        objects::put(&mut expected[position], &field, &change.value);
        for (path, value) in self.candidates(change, &field, &old, &expected[position]).into_iter().take(MOST_TRIED) {
            let mut overrides = self.overrides.clone();
            objects::merge(&mut overrides, &path.iter().rev().fold(value.clone(), |inner, key| json!({key: inner})));
            let Ok(rendered) = self.render(&overrides) else { continue };
            if objects::differences(&rendered, &expected).iter().all(|place| self.random.contains(place)) {
                (self.overrides, self.objects) = (overrides, rendered);
                return Some((path, value));
            }
        }
        None
    }

    /// The likeliest first: values named like a block that holds the field, and values equal to the old one.
    fn candidates(
        &self,
        change: &FieldChange,
        field: &[String],
        old: &Value,
        wanted: &Value,
    ) -> Vec<(Vec<String>, Value)> {
        let mut values = self.defaults.clone();
        objects::merge(&mut values, &self.overrides);
        let mut known = Vec::new();
        paths(&values, &mut Vec::new(), &mut known);
        let segments: Vec<_> = change.path().collect();
        let keys = segments.iter().rev().take_while(|segment| matches!(segment, PathSegment::Key(_))).count();
        let container = change.amount().and_then(|amount| amount.container).unwrap_or_default();
        let mut ranked = Vec::new();
        for start in field.len() - keys..field.len() {
            let (block, rest) = (&field[start], &field[start + 1..]);
            let is_named = |path: &&Vec<String>| {
                path.last().is_some_and(|key| key.to_lowercase().ends_with(&block.to_lowercase()))
            };
            let unlisted = [vec![block.clone()], vec![container.clone(), block.clone()]];
            for path in known.iter().filter(is_named).chain(&unlisted) {
                let leaf = [path, rest].concat();
                let rank = (
                    !known.contains(path),
                    !objects::is_same(objects::at(&values, &leaf), old),
                    !path.contains(&container),
                );
                ranked.push(((rank, false), leaf, change.value.clone()));
                // A chart may drop its preset once any part of the block is given.
                if !rest.is_empty() && block == "resources" {
                    ranked.push(((rank, true), path.clone(), objects::at(wanted, &field[..=start]).clone()));
                }
            }
        }
        let alike = known.iter().filter(|path| !old.is_null() && objects::is_same(objects::at(&values, path), old));
        ranked.extend(alike.map(|path| (((false, true, false), false), path.clone(), change.value.clone())));
        ranked.sort_by_key(|(rank, ..)| *rank);
        let mut candidates = Vec::new();
        for (_, path, value) in ranked {
            if !candidates.iter().any(|(earlier, _)| *earlier == path) && !path.contains(&String::new()) {
                candidates.push((path, value));
            }
        }
        candidates
    }
}

fn paths(value: &Value, here: &mut Vec<String>, all: &mut Vec<Vec<String>>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        here.push(key.clone());
        all.push(here.clone());
        paths(inner, here, all);
        here.pop();
    }
}
