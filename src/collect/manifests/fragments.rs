//! The parts of a file that each describe one object: documents, the items of a list, and a kustomization's patches.

use std::ops::Range;

use serde_json::Value;

use super::outline::{self, Content, Node, ScalarStyle};

pub struct Fragment {
    /// Whole lines of the file, which are one YAML document when taken alone.
    pub lines: Range<usize>,
    /// Its position in that document's `items`, if the document is a list.
    pub item: Option<usize>,
    pub value: Value,
    /// The `target` of a patch that is written into a kustomization.
    pub target: Value,
}

impl Fragment {
    /// The node of the object, with places that count from the start of its lines.
    pub fn outline(&self, file: &str) -> Option<Node> {
        let document = outline::parse(&file[self.lines.clone()])?.pop()?;
        let Some(position) = self.item else { return Some(document) };
        let Content::Mapping(entries) = document.content else { return None };
        let Content::Sequence(items) = entries.into_iter().find(|entry| entry.key == "items")?.value.content else {
            return None;
        };
        items.into_iter().nth(position)
    }

    /// Whether it may be, or may patch, this object. A kustomization can add to both ends of a name.
    pub fn may_concern(&self, kind: &str, name: &str) -> bool {
        self.value["kind"] == kind && self.value["metadata"]["name"].as_str().is_some_and(|own| name.contains(own))
    }
}

/// Empty if the file is not valid YAML.
pub fn all(file: &str) -> Vec<Fragment> {
    let mut fragments = Vec::new();
    for document in outline::parse(file).unwrap_or_default() {
        let (lines, value) = (whole_lines(file, &document), document.value());
        if let (true, Some(items)) =
            (value["kind"].as_str().is_some_and(|kind| kind.ends_with("List")), value["items"].as_array())
        {
            let of_item = |(position, item): (usize, &Value)| Fragment {
                lines: lines.clone(),
                item: Some(position),
                value: item.clone(),
                target: Value::Null,
            };
            fragments.extend(items.iter().enumerate().map(of_item));
            continue;
        }
        fragments.push(Fragment { lines, item: None, value, target: Value::Null });
        let patches = document.entry("patches").into_iter().flat_map(|patches| patches.value.items());
        fragments.extend(patches.filter_map(|patch| inline_patch(file, patch)));
    }
    fragments
}

fn whole_lines(file: &str, node: &Node) -> Range<usize> {
    let end = outline::line_end(file, node.range.end);
    // The line break belongs to the value if the document ends with a block of text.
    let line_break = if file[end..].starts_with("\r\n") { 2 } else { usize::from(end < file.len()) };
    outline::line_start(file, node.range.start)..end + line_break
}

/// The lines of a literal block are YAML as they stand, however far they are indented.
fn inline_patch(file: &str, patch: &Node) -> Option<Fragment> {
    let block = &patch.entry("patch")?.value;
    let Content::Scalar(_, ScalarStyle::Literal) = block.content else { return None };
    let mut lines = whole_lines(file, block);
    if file[block.range.clone()].starts_with('|') {
        lines.start = outline::line_end(file, block.range.start);
    }
    let value = outline::parse(file.get(lines.clone())?)?.pop()?.value();
    Some(Fragment { lines, item: None, value, target: patch.value()["target"].take() })
}
