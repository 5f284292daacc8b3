//! New values for fields of one object, from which both a `kubectl patch` and the YAML for Git are made.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Snippet;
use crate::model::{Quantity, is_default, text::yaml_scalar};

/// Any object of the API.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiObject {
    /// Empty for the core group.
    #[serde(skip_serializing_if = "is_default")]
    pub group: String,
    pub kind: String,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: String,
    pub name: String,
}

impl ApiObject {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// A custom resource's group must have a dot, and only Kubernetes' own groups end in `.k8s.io`.
    pub fn is_custom(&self) -> bool {
        self.group.contains('.') && !self.group.ends_with(".k8s.io")
    }

    /// Its type as kubectl takes it. A custom resource has its group, as its kind may be a built-in one's too.
    fn resource(&self) -> String {
        let kind = self.kind.to_lowercase();
        if self.is_custom() { format!("{kind}.{}", self.group) } else { kind }
    }

    /// The arguments of a kubectl command on this object: `-n shop VERB deployment/web`.
    pub fn arguments(&self, verb: &[&str]) -> Vec<String> {
        let namespace = ["-n", &self.namespace].into_iter().filter(|_| !self.namespace.is_empty());
        let words = namespace.chain(verb.iter().copied()).map(str::to_owned);
        words.chain([format!("{}/{}", self.resource(), self.name)]).collect()
    }
}

/// One field and its new value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldChange {
    /// A JSON pointer in which `[name=app]` selects an item of a list by a field, and `[2]` by its position.
    path: String,
    /// `null` removes the field. A list replaces the whole list.
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PathSegment {
    Key(String),
    /// The item of a list that has this value in this field.
    Item(String, Value),
    Index(usize),
}

/// Which request or limit a field holds.
pub(crate) struct AmountField {
    /// `None` for the pod as a whole, and for an operator's field.
    pub container: Option<String>,
    pub is_limit: bool,
    pub resource: String,
}

impl FieldChange {
    pub fn set(path: &[&str], value: impl Into<Value>) -> Self {
        Self { path: String::new(), value: value.into() }.under(path)
    }

    pub fn remove(path: &[&str]) -> Self {
        Self::set(path, Value::Null)
    }

    /// The same change, further down in a document.
    pub fn under(self, prefix: &[&str]) -> Self {
        let mut path = String::new();
        for segment in prefix {
            path.push('/');
            match segment.contains(['~', '/']) {
                true => path += &segment.replace('~', "~0").replace('/', "~1"),
                false => path += segment,
            }
        }
        path += &self.path;
        path.shrink_to_fit();
        Self { path, ..self }
    }

    /// The same change, relative to a field that holds it.
    pub fn within(&self, prefix: &[&str]) -> Option<Self> {
        let rest = self.path.strip_prefix(&Self::remove(prefix).path)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| Self { path: rest.to_owned(), value: self.value.clone() })
    }

    pub fn path(&self) -> impl Iterator<Item = PathSegment> {
        self.path.split('/').skip(1).map(|escaped| {
            let segment =
                if escaped.contains('~') { escaped.replace("~1", "/").replace("~0", "~") } else { escaped.to_owned() };
            let selector = segment.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
            let selected = selector.and_then(|selector| match selector.split_once('=') {
                Some(("name", name)) => Some(PathSegment::Item("name".to_owned(), name.into())),
                Some((field, number)) => Some(PathSegment::Item(field.to_owned(), number.parse::<i64>().ok()?.into())),
                None => selector.parse().ok().map(PathSegment::Index),
            });
            selected.unwrap_or(PathSegment::Key(segment))
        })
    }

    /// Its path as people write it: `spec.containers[app].resources`.
    pub(crate) fn field(&self) -> String {
        let written = self.path().map(|segment| match segment {
            PathSegment::Key(key) => format!(".{key}"),
            PathSegment::Item(_, Value::String(name)) => format!("[{name}]"),
            PathSegment::Item(_, number) => format!("[{number}]"),
            PathSegment::Index(position) => format!("[{position}]"),
        });
        written.collect::<String>().trim_start_matches('.').to_owned()
    }

    /// Whether both are about one field, or one is about a field that holds the other's.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.path().zip(other.path()).all(|(a, b)| a == b)
    }

    /// The request or limit that it is about, if it is.
    pub(crate) fn amount(&self) -> Option<AmountField> {
        use PathSegment::{Item, Key};
        let path: Vec<_> = self.path().collect();
        let [before @ .., Key(block), Key(list), Key(resource)] = path.as_slice() else { return None };
        let container = match before.last() {
            Some(Item(_, name)) => name.as_str().map(str::to_owned),
            _ => None,
        };
        (block == "resources").then(|| AmountField {
            container,
            is_limit: list == "limits",
            resource: resource.clone(),
        })
    }

    /// Adds it to a strategic merge patch.
    pub(crate) fn write_into(&self, document: &mut Value) {
        let field = self.path().fold(document, |node, segment| match segment {
            PathSegment::Key(key) => {
                if !node.is_object() {
                    *node = json!({});
                }
                &mut node[key]
            }
            PathSegment::Item(field, value) => {
                let mut items = node.as_array_mut().map(std::mem::take).unwrap_or_default();
                let position = items.iter().position(|item| item[&field] == value).unwrap_or_else(|| {
                    items.push(json!({field: value}));
                    items.len() - 1
                });
                *node = items.into();
                &mut node[position]
            }
            PathSegment::Index(_) => {
                if node.get(0).is_none() {
                    *node = json!([null]);
                }
                &mut node[0]
            }
        });
        field.clone_from(&self.value);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Patch {
    pub object: ApiObject,
    pub changes: Vec<FieldChange>,
}

/// Where the kinds keep their pod spec.
const POD_SPECS: [&[&str]; 2] = [&["spec", "template", "spec"], &["spec", "jobTemplate", "spec", "template", "spec"]];

impl Patch {
    fn has_segment(&self, is_wanted: impl Fn(&PathSegment) -> bool) -> bool {
        self.changes.iter().flat_map(FieldChange::path).any(|segment| is_wanted(&segment))
    }

    fn selects_items(&self) -> bool {
        self.has_segment(|segment| matches!(segment, PathSegment::Item(..)))
    }

    fn position(&self) -> Option<usize> {
        self.changes.iter().flat_map(FieldChange::path).find_map(|segment| match segment {
            PathSegment::Index(position) => Some(position),
            _ => None,
        })
    }

    /// The changes as a part of the manifest. Rules of the pod as a whole stand alone, which is also how charts take them.
    pub fn yaml(&self) -> Snippet {
        let within = |root| self.changes.iter().map(|change| change.within(root)).collect::<Option<Vec<_>>>();
        let pod_rules = POD_SPECS.into_iter().find_map(within).filter(|_| !self.selects_items());
        let title = match (self.position(), &pod_rules) {
            (Some(position), _) => format!("YAML, for item {} of the list", position + 1),
            (None, Some(_)) => "YAML for the pod spec".to_owned(),
            (None, None) => "YAML".to_owned(),
        };
        Snippet { title, text: block_yaml(&document(pod_rules.as_ref().unwrap_or(&self.changes))) }
    }

    /// A strategic merge patch.
    pub(crate) fn strategic(&self) -> String {
        let mut document = document(&self.changes);
        // This list would be merged by `topologyKey`, which can neither rename nor tell two of one key apart.
        for root in POD_SPECS.into_iter().chain([&["spec"][..]]) {
            let pointer = format!("/{}/topologySpreadConstraints", root.join("/"));
            if let Some(Value::Array(constraints)) = document.pointer_mut(&pointer) {
                constraints.push(json!({"$patch": "replace"}));
            }
        }
        document.to_string()
    }

    /// The arguments of `kubectl patch`. `None` for an item of a custom resource's list: a merge would drop the others.
    pub(super) fn arguments(&self) -> Option<Vec<String>> {
        let mut arguments = self.object.arguments(&["patch"]);
        let (format, body) = if self.position().is_some() {
            (!self.selects_items()).then_some(())?;
            (Some("json"), self.changes.iter().map(json_operation).collect::<Value>().to_string())
        } else if self.object.is_custom() {
            (!self.selects_items()).then_some(())?;
            (Some("merge"), document(&self.changes).to_string())
        } else {
            (None, self.strategic())
        };
        // Patches of containers have always named their object in two words, and scripts may match that.
        if self.selects_items() && !self.object.name.starts_with('-') {
            arguments.pop();
            arguments.extend([self.object.resource(), self.object.name.clone()]);
        }
        arguments.extend(format.into_iter().flat_map(|format| ["--type", format]).map(str::to_owned));
        arguments.extend(["-p".to_owned(), body]);
        Some(arguments)
    }
}

fn document(changes: &[FieldChange]) -> Value {
    let mut document = json!({});
    changes.iter().for_each(|change| change.write_into(&mut document));
    document
}

fn json_operation(change: &FieldChange) -> Value {
    let path = change.path.replace("/[", "/").replace("]/", "/");
    let path = path.trim_end_matches(']');
    match &change.value {
        Value::Null => json!({"op": "remove", "path": path}),
        value => json!({"op": "add", "path": path, "value": value}),
    }
}

/// Block YAML in the style of a manifest.
pub fn block_yaml(value: &Value) -> String {
    lines(value).join("\n")
}

fn lines(value: &Value) -> Vec<String> {
    let indented = |value, first: &'static str| {
        let prefix = move |at: usize| if at == 0 { first } else { "  " };
        lines(value).into_iter().enumerate().map(move |(at, line)| format!("{}{line}", prefix(at)))
    };
    match value {
        Value::Array(items) if !items.is_empty() => items.iter().flat_map(|item| indented(item, "- ")).collect(),
        Value::Object(fields) if !fields.is_empty() => {
            let mut all = Vec::new();
            for (key, value) in fields {
                let key = yaml_scalar(key);
                let is_block = value.as_array().is_some_and(|items| !items.is_empty())
                    || value.as_object().is_some_and(|fields| !fields.is_empty());
                if is_block {
                    all.push(format!("{key}:"));
                    all.extend(indented(value, "  "));
                } else {
                    all.push(format!("{key}: {}", lines(value).concat()));
                }
            }
            all
        }
        Value::String(text) => vec![scalar(text)],
        Value::Null => vec!["null # remove this field".to_owned()],
        other => vec![other.to_string()],
    }
}

/// Leaves `512Mi` bare, as people write it.
fn scalar(text: &str) -> String {
    let has_unit = text.starts_with(|c: char| c.is_ascii_digit()) && text.ends_with(|c: char| c.is_ascii_alphabetic());
    if has_unit && text.parse::<Quantity>().is_ok() { text.to_owned() } else { yaml_scalar(text) }
}
