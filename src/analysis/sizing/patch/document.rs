//! Puts a patch of a pod template where its kind holds one, and writes it out.

use serde_json::{Map, Value, json};

use crate::model::{
    Quantity, Snippet, WorkloadRef, kind,
    text::{shell_word, yaml_scalar},
};

pub fn snippets(workload: &WorkloadRef, template: Map<String, Value>) -> Vec<Snippet> {
    let snippet = |title: &str, text| Snippet { title: title.to_owned(), text };
    let patch = match workload.kind.as_str() {
        kind::DEPLOYMENT | kind::STATEFUL_SET | kind::DAEMON_SET | kind::REPLICA_SET => {
            json!({"spec": {"template": template}})
        }
        kind::CRON_JOB => json!({"spec": {"jobTemplate": {"spec": {"template": template}}}}),
        // A Job's template is immutable, and a merge into a custom resource would replace its container list.
        kind::JOB | kind::ROLLOUT => {
            return vec![snippet("YAML for the manifest", yaml(&json!({"spec": {"template": template}})))];
        }
        _ => return vec![snippet("YAML for the pod's manifest", yaml(&template.into()))],
    };
    let command = format!(
        "kubectl -n {} patch {} {} -p {}",
        shell_word(&workload.namespace),
        workload.kind.to_lowercase(),
        shell_word(&workload.name),
        shell_word(&patch.to_string())
    );
    vec![snippet("YAML", yaml(&patch)), snippet("kubectl patch", command)]
}

/// Block YAML for nested maps, lists of maps and strings, in the style of a manifest.
pub fn yaml(value: &Value) -> String {
    lines(value).join("\n")
}

fn lines(value: &Value) -> Vec<String> {
    let indented = |value, first: &'static str| {
        lines(value)
            .into_iter()
            .enumerate()
            .map(move |(at, line)| format!("{}{line}", if at == 0 { first } else { "  " }))
    };
    match value {
        Value::Array(items) => items.iter().flat_map(|item| indented(item, "- ")).collect(),
        Value::Object(map) => {
            let mut all = Vec::new();
            for (key, value) in map {
                match value {
                    Value::String(text) => all.push(format!("{}: {}", yaml_scalar(key), scalar(text))),
                    _ => {
                        all.push(format!("{}:", yaml_scalar(key)));
                        all.extend(indented(value, "  "));
                    }
                }
            }
            all
        }
        other => vec![other.to_string()],
    }
}

/// Leaves `512Mi` bare, as people write it.
fn scalar(text: &str) -> String {
    let has_unit = text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(|c: char| c.is_ascii_alphabetic());
    if has_unit && text.parse::<Quantity>().is_ok() { text.to_owned() } else { yaml_scalar(text) }
}
