//! Reads and changes the fields of an object that is held as JSON.

use serde_json::{Value, json};

use crate::{
    collect::manifests::outline,
    model::{ApiObject, FieldChange, PathSegment, proposal::quantity},
};

/// The objects in what Kustomize or Helm printed.
pub fn all_in(output: &[u8]) -> Option<Vec<Value>> {
    Some(outline::parse(&String::from_utf8_lossy(output))?.iter().map(outline::Node::value).collect())
}

/// Whether this is that object. `namespace` is where it goes if it names none.
pub fn is(value: &Value, object: &ApiObject, namespace: &str) -> bool {
    let group = value["apiVersion"].as_str().and_then(|version| version.split_once('/')).map_or("", |(group, _)| group);
    let is_custom = ApiObject::new(group, "", "", "").is_custom();
    value["kind"] == *object.kind
        && value["metadata"]["name"] == *object.name
        && (object.namespace.is_empty()
            || value["metadata"]["namespace"].as_str().unwrap_or(namespace) == object.namespace)
        && (group == object.group || !(is_custom || object.is_custom()) || object.group.is_empty())
}

/// The path with list items by their position. `None` if the object lacks one of those items.
pub fn resolve(object: &Value, change: &FieldChange) -> Option<Vec<String>> {
    let (mut node, mut path) = (object, Vec::new());
    for segment in change.path() {
        let position = match &segment {
            PathSegment::Key(key) => {
                node = &node[key];
                path.push(key.clone());
                continue;
            }
            PathSegment::Item(field, value) => node.as_array()?.iter().position(|item| item[field] == *value)?,
            PathSegment::Index(position) => *position,
        };
        node = node.get(position)?;
        path.push(position.to_string());
    }
    Some(path)
}

/// Null where there is nothing.
pub fn at<'v>(object: &'v Value, path: &[String]) -> &'v Value {
    path.iter().fold(object, |node, step| match step.parse::<usize>() {
        Ok(position) if node.is_array() => &node[position],
        _ => &node[step],
    })
}

/// What the object has in the field of this change.
pub fn get<'v>(object: &'v Value, change: &FieldChange) -> &'v Value {
    resolve(object, change).map_or(&Value::Null, |path| at(object, &path))
}

/// Null removes the field, and with it the mappings that it leaves empty.
pub fn put(node: &mut Value, path: &[String], value: &Value) {
    let Some((step, rest)) = path.split_first() else {
        // A manifest that writes an amount as a bare number goes on doing so.
        let number = value.as_str().and_then(|text| text.parse::<u32>().ok()).filter(|_| node.is_number());
        *node = number.map_or_else(|| value.clone(), Value::from);
        return;
    };
    if let Some(item) = step.parse::<usize>().ok().and_then(|position| node.get_mut(position)) {
        return put(item, rest, value);
    }
    if value.is_null() && at(node, path).is_null() {
        return;
    }
    if !node.is_object() {
        *node = json!({});
    }
    put(&mut node[step], rest, value);
    if value.is_null() && (node[step].is_null() || node[step] == json!({})) {
        node.as_object_mut().and_then(|fields| fields.shift_remove(step));
    }
}

/// `None` if the object lacks the list item that the change is in.
pub fn apply(object: &mut Value, change: &FieldChange) -> Option<()> {
    resolve(object, change).map(|path| put(object, &path, &change.value))
}

/// Equal but for the spelling of amounts, and for fields that are empty in one and missing in the other.
pub fn is_same(a: &Value, b: &Value) -> bool {
    differences(a, b).is_empty()
}

/// The paths at which two values are not [`is_same`].
pub fn differences(a: &Value, b: &Value) -> Vec<Vec<String>> {
    let below = |step: String, a, b| differences(a, b).into_iter().map(move |path| [vec![step.clone()], path].concat());
    match (a, b) {
        _ if a == b || quantity(a).is_some_and(|amount| Some(amount) == quantity(b)) => Vec::new(),
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let of_b = b.as_object().into_iter().flat_map(|fields| fields.keys()).filter(|key| a.get(key).is_none());
            let keys = a.as_object().into_iter().flat_map(|fields| fields.keys()).chain(of_b);
            keys.flat_map(|key| below(key.clone(), &a[key], &b[key])).collect()
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).enumerate().flat_map(|(position, (a, b))| below(position.to_string(), a, b)).collect()
        }
        (Value::Array(items), Value::Null) | (Value::Null, Value::Array(items)) if items.is_empty() => Vec::new(),
        _ => vec![Vec::new()],
    }
}

/// As Helm merges values: mappings by their keys, and all else whole.
pub fn merge(base: &mut Value, over: &Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            over.iter().for_each(|(key, value)| merge(base.entry(key).or_insert(Value::Null), value));
        }
        (base, _) => *base = over.clone(),
    }
}
