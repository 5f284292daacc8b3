//! Names an object that could not be read, and says why without quoting what it holds.

use serde::Deserialize;

use super::{ApiResource, field::api_structs};
use crate::model::{Skipped, text};

api_structs! {
    struct Identity { name: serde_json::Value, namespace: serde_json::Value }
}

pub fn skipped(resource: Option<&ApiResource>, json: &[u8], reason: String) -> Skipped {
    let metadata = crate::collect::files::json::members(json).find(|(key, _)| *key == b"metadata");
    let identity: Identity = metadata.and_then(|(_, value)| serde_json::from_slice(value).ok()).unwrap_or_default();
    let shown = |value: &serde_json::Value| value.as_str().map(short);
    Skipped {
        kind: resource.map_or("object", |resource| resource.kind).to_owned(),
        namespace: shown(&identity.namespace).unwrap_or_default(),
        name: shown(&identity.name).unwrap_or_else(|| "without a name".to_owned()),
        reason,
    }
}

/// Parses a second time, now tracking the path, which the first pass spares itself.
pub fn reason<'a, T: Deserialize<'a>>(json: &'a [u8]) -> String {
    let mut parser = serde_json::Deserializer::from_slice(json);
    let Some(error) = serde_path_to_error::deserialize::<_, T>(&mut parser).err().filter(|own| own.inner().is_data())
    else {
        return "it is not valid JSON".to_owned();
    };
    let message = error.inner().to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    // serde quotes the value that it found, which may be one that is not kept.
    let cause = match message.rsplit_once(", expected ").map(|(_, wanted)| wanted) {
        Some("i32" | "i64" | "u32") => "expected a whole number".to_owned(),
        Some("a sequence") => "expected a list".to_owned(),
        Some("a string" | "a borrowed string") => "expected a string; quote it".to_owned(),
        Some(wanted) => format!("expected {wanted}"),
        None => message.to_owned(),
    };
    format!("{}: {}", short(&error.path().to_string()), short(&cause))
}

fn short(value: &str) -> String {
    text::printable(value).chars().take(253).collect()
}
