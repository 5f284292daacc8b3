//! Changes a YAML or JSON document so that it has another value, and touches no other byte.
//!
//! It makes one small edit at a time and parses the result anew. So an edit under an anchor is seen in its aliases,
//! which then get their own values back, and only a text that has the wanted value is ever returned.

use std::ops::Range;

use serde_json::{Map, Value};

use crate::{
    collect::manifests::outline::{self, Content, Entry, MERGE, Node, ScalarStyle, line_end, line_start},
    model::{block_yaml, text},
};

const MOST_EDITS: usize = 2_000;

/// `None` if that takes more than edits in place, as removing a key that a merge brings in does.
pub fn rewrite(document: &str, wanted: &Value) -> Option<String> {
    let mut text = document.to_owned();
    for _ in 0..MOST_EDITS {
        let [root] = <[Node; 1]>::try_from(outline::parse(&text)?).ok()?;
        if root.value() == *wanted {
            return Some(text);
        }
        let (range, replacement) = Editor::new(&text, &root).edit(&root, Slot::Inline, wanted)?;
        text.get(range.clone()).filter(|old| **old != replacement)?;
        text.replace_range(range, &replacement);
    }
    None
}

pub fn line_break(text: &str) -> &'static str {
    match text.find(['\r', '\n']).map(|at| &text[at..]) {
        Some(rest) if rest.starts_with("\r\n") => "\r\n",
        Some(rest) if rest.starts_with('\r') => "\r",
        _ => "\n",
    }
}

type Edit = (Range<usize>, String);

/// Where a value stands.
#[derive(Clone, Copy)]
enum Slot<'a> {
    /// After a key of a block mapping, where it may take lines of its own.
    Under(&'a Entry),
    Inline,
}

struct Editor<'t> {
    text: &'t str,
    line_break: &'static str,
    /// How far the document indents a mapping under its key.
    step: usize,
    is_json: bool,
}

impl<'t> Editor<'t> {
    fn new(text: &'t str, root: &Node) -> Self {
        let is_json = root.is_flow && text[root.range.start + 1..].trim_start().starts_with(['"', '{']);
        let mut editor = Self { text, line_break: line_break(text), step: 2, is_json };
        let nested = |entry: &Entry| match entry.value.content {
            Content::Mapping(_) if !entry.value.is_flow => {
                editor.column(entry.value.range.start).checked_sub(editor.column(entry.start))
            }
            _ => None,
        };
        if let Content::Mapping(entries) = &root.content {
            editor.step = entries.iter().find_map(nested).unwrap_or(2);
        }
        editor
    }

    /// The first edit that brings a node nearer to this value.
    fn edit(&self, node: &Node, slot: Slot, wanted: &Value) -> Option<Edit> {
        match (&node.content, wanted) {
            (Content::Mapping(entries), Value::Object(fields)) if !entries.is_empty() && !fields.is_empty() => {
                self.edit_mapping(node, entries, fields)
            }
            (Content::Sequence(items), Value::Array(values)) if !items.is_empty() && !values.is_empty() => {
                self.edit_sequence(node, items, values)
            }
            // A merge keeps the link to the anchor for the keys that stay as they are.
            (Content::Alias(Value::Object(old)), Value::Object(new))
                if old.keys().all(|key| new.contains_key(key)) && old.iter().any(|(key, value)| new[key] == *value) =>
            {
                let merge = format!("{MERGE}: {}", &self.text[node.range.clone()]);
                Some(match slot {
                    Slot::Under(entry) => self.lines_under(entry, &[merge]),
                    Slot::Inline => (node.range.clone(), format!("{{{merge} }}")),
                })
            }
            _ => Some(self.replace(node, slot, wanted)),
        }
    }

    fn edit_mapping(&self, node: &Node, entries: &[Entry], wanted: &Map<String, Value>) -> Option<Edit> {
        let own = || entries.iter().enumerate().filter(|(_, entry)| entry.key != MERGE);
        for (_, entry) in own() {
            if let Some(value) = wanted.get(&entry.key).filter(|value| entry.value.value() != **value) {
                return self.edit(&entry.value, if node.is_flow { Slot::Inline } else { Slot::Under(entry) }, value);
            }
        }
        let (present, last) = (node.value(), entries.last()?);
        if let Some((key, value)) = wanted.iter().find(|(key, value)| present.get(key) != Some(value)) {
            return Some(match node.is_flow {
                true => self.after_in_brackets(last.start..last.value.range.end, &self.pair(key, value)),
                false => self.lines_after(last.value.range.end, self.column(last.start), &self.block_entry(key, value)),
            });
        }
        let (position, _) = own().find(|(_, entry)| !wanted.contains_key(&entry.key))?;
        let places: Vec<_> = entries.iter().map(|entry| entry.start..entry.value.range.end).collect();
        self.remove(node, &places, position)
    }

    fn edit_sequence(&self, node: &Node, items: &[Node], wanted: &[Value]) -> Option<Edit> {
        let place = |item: &Node| Some(if node.is_flow { item.range.start } else { self.dash(item)? }..item.range.end);
        let places: Vec<_> = items.iter().map(place).collect::<Option<_>>()?;
        let differing = items.iter().zip(wanted).position(|(item, value)| item.value() != *value);
        let is_longer = items.len() > wanted.len();
        match differing {
            Some(at) if is_longer && items[at + 1..].iter().any(|later| later.value() == wanted[at]) => {
                self.remove(node, &places, at)
            }
            Some(at) => self.edit(&items[at], Slot::Inline, &wanted[at]),
            None if is_longer => self.remove(node, &places, wanted.len()),
            None => {
                let (last, new) = (places.last()?.clone(), wanted.get(items.len())?);
                Some(match node.is_flow {
                    true => self.after_in_brackets(last, &self.inline(new)),
                    false => self.lines_after(
                        last.end,
                        self.column(last.start),
                        &self.block(&Value::Array(vec![new.clone()])),
                    ),
                })
            }
        }
    }

    fn replace(&self, node: &Node, slot: Slot, wanted: &Value) -> Edit {
        let new = match (&node.content, wanted) {
            (Content::Scalar(_, ScalarStyle::DoubleQuoted), Value::String(_)) => wanted.to_string(),
            (Content::Scalar(_, ScalarStyle::SingleQuoted), Value::String(new)) if !new.contains(char::is_control) => {
                format!("'{}'", new.replace('\'', "''"))
            }
            _ => self.inline(wanted),
        };
        match slot {
            Slot::Under(entry) if is_block(wanted) => self.lines_under(entry, &self.block(wanted)),
            Slot::Under(entry) if self.has_own_lines(node) => (entry.colon_end..node.range.end, format!(" {new}")),
            _ if node.range.is_empty() => (node.range.clone(), format!(" {new}")),
            _ => (node.range.clone(), new),
        }
    }

    fn has_own_lines(&self, node: &Node) -> bool {
        match node.content {
            Content::Scalar(_, style) => matches!(style, ScalarStyle::Literal | ScalarStyle::Folded),
            Content::Alias(_) => false,
            _ => !node.is_flow,
        }
    }

    /// Puts these lines in the place of an entry's value. A comment on the key's line stays there.
    fn lines_under(&self, entry: &Entry, lines: &[String]) -> Edit {
        let Range { start, end } = entry.value.range;
        let start = if self.has_own_lines(&entry.value) {
            entry.colon_end
        } else {
            self.text[..start].trim_end_matches(' ').len()
        };
        let (place, lines) = self.lines_after(end, self.column(entry.start) + self.step, lines);
        (start..place.end, format!("{}{lines}", &self.text[end..place.start]))
    }

    fn lines_after(&self, offset: usize, indent: usize, lines: &[String]) -> Edit {
        let at = line_end(self.text, offset);
        (at..at, lines.iter().map(|line| format!("{}{:indent$}{line}", self.line_break, "")).collect())
    }

    fn after_in_brackets(&self, last: Range<usize>, new: &str) -> Edit {
        let indentation = &self.text[line_start(self.text, last.start)..last.start];
        let gap =
            if indentation.trim().is_empty() { format!("{}{indentation}", self.line_break) } else { " ".to_owned() };
        (last.end..last.end, format!(",{gap}{new}"))
    }

    /// Removes one of the entries or items that stand at these places. Another must remain.
    fn remove(&self, parent: &Node, places: &[Range<usize>], position: usize) -> Option<Edit> {
        let place = &places[position];
        let start = line_start(self.text, place.start);
        let range = if !parent.is_flow && self.text[start..place.start].trim().is_empty() {
            let end = line_end(self.text, place.end);
            if start == 0 {
                0..(end + self.line_break.len()).min(self.text.len())
            } else {
                start.checked_sub(self.line_break.len())?..end
            }
        } else if let Some(next) = places.get(position + 1) {
            place.start..next.start
        } else {
            places.get(position.checked_sub(1)?)?.end..place.end
        };
        Some((range, String::new()))
    }

    fn dash(&self, item: &Node) -> Option<usize> {
        let mut dashes = self.text[..item.range.start].rmatch_indices('-').map(|(at, _)| at);
        dashes.find(|at| self.text[at + 1..].starts_with(char::is_whitespace))
    }

    fn column(&self, offset: usize) -> usize {
        self.text[line_start(self.text, offset)..offset].trim_start_matches('\u{feff}').chars().count()
    }

    fn inline(&self, value: &Value) -> String {
        let joined = |parts: Vec<String>| parts.join(", ");
        match value {
            Value::Array(items) => format!("[{}]", joined(items.iter().map(|item| self.inline(item)).collect())),
            Value::Object(fields) => {
                format!("{{{}}}", joined(fields.iter().map(|(key, value)| self.pair(key, value)).collect()))
            }
            Value::String(_) if !self.is_json => block_yaml(value),
            _ => value.to_string(),
        }
    }

    fn pair(&self, key: &str, value: &Value) -> String {
        let key = if self.is_json { Value::from(key).to_string() } else { text::yaml_scalar(key) };
        format!("{key}: {}", self.inline(value))
    }

    fn block(&self, value: &Value) -> Vec<String> {
        let item = |value| {
            let lines = self.block(value).into_iter().enumerate();
            lines.map(|(at, line)| format!("{}{line}", if at == 0 { "- " } else { "  " }))
        };
        match value {
            Value::Object(fields) if is_block(value) => {
                fields.iter().flat_map(|(key, value)| self.block_entry(key, value)).collect()
            }
            Value::Array(items) if is_block(value) => items.iter().flat_map(item).collect(),
            _ => vec![self.inline(value)],
        }
    }

    fn block_entry(&self, key: &str, value: &Value) -> Vec<String> {
        if !is_block(value) {
            return vec![self.pair(key, value)];
        }
        let nested = self.block(value).into_iter().map(|line| " ".repeat(self.step) + &line);
        [format!("{}:", text::yaml_scalar(key))].into_iter().chain(nested).collect()
    }
}

fn is_block(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| !fields.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}

#[cfg(test)]
mod tests;
