//! YAML or JSON with the place of each value in the text, to point at a field or to change it.

use std::{collections::HashMap, ops::Range};

use serde_json::{Map, Value};
pub use serde_saphyr::granit_parser::ScalarStyle;
use serde_saphyr::granit_parser::{Event, Options, ParseResult, Parser, Span, StructureStyle};

use crate::{
    collect::files::{limits, yaml},
    model::PathSegment,
};

/// The key that merges another mapping in.
pub const MERGE: &str = "<<";

pub struct Node {
    /// In bytes, without an anchor, a tag or a comment. For a missing value, the empty place after its colon.
    pub range: Range<usize>,
    /// A mapping or a list in brackets.
    pub is_flow: bool,
    pub content: Content,
}

pub enum Content {
    Scalar(Value, ScalarStyle),
    Mapping(Vec<Entry>),
    Sequence(Vec<Node>),
    /// With the value that it stands for.
    Alias(Value),
}

pub struct Entry {
    pub key: String,
    pub start: usize,
    /// Just after the colon.
    pub colon_end: usize,
    pub value: Node,
}

/// The documents that are not empty. `None` if the text is not valid, or its aliases expand beyond all reason.
pub fn parse(text: &str) -> Option<Vec<Node>> {
    let mut options = Options::default();
    options.set_emit_comments(false);
    let events = Parser::new_from_str_with_options(text, options);
    let mut builder = Builder { text, events, anchors: HashMap::new(), allowance: limits::YAML_VALUES };
    let mut documents = Vec::new();
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => return Some(documents),
            (Event::StreamStart | Event::DocumentStart(..) | Event::DocumentEnd, _) => {}
            first => documents.extend(Some(builder.node(first)?).filter(|node| !node.range.is_empty())),
        }
    }
}

struct Builder<'t, I> {
    text: &'t str,
    events: I,
    /// Each with the number of values in it.
    anchors: HashMap<usize, (Value, usize)>,
    allowance: usize,
}

impl<'t, I: Iterator<Item = ParseResult<'t>>> Builder<'t, I> {
    fn next(&mut self) -> Option<(Event<'t>, Span)> {
        self.events.next()?.ok()
    }

    fn node(&mut self, (event, span): (Event<'t>, Span)) -> Option<Node> {
        let (anchor, whole) = (event.anchor_id(), span.byte_range()?);
        let written = self.text.get(whole.clone())?.trim_end();
        let mut range = whole.start..whole.start + written.len();
        let is_flow = matches!(
            event,
            Event::MappingStart(StructureStyle::Flow, ..) | Event::SequenceStart(StructureStyle::Flow, ..)
        );
        let content = match event {
            Event::Scalar(text, ScalarStyle::Plain, _, tag) if tag.as_ref().is_none_or(|tag| tag.suffix() != "str") => {
                if text.is_empty() || (text == "~" && written != "~") {
                    range.end = range.start;
                }
                Content::Scalar(yaml::plain(text.into_owned()), ScalarStyle::Plain)
            }
            Event::Scalar(text, style, ..) => Content::Scalar(text.into_owned().into(), style),
            Event::Alias(id) => {
                let (value, size) = self.anchors.get(&id)?;
                self.allowance = self.allowance.checked_sub(*size)?;
                Content::Alias(value.clone())
            }
            Event::SequenceStart(..) => {
                let (items, end) = self.items()?;
                range.end = if is_flow { end } else { items.last()?.range.end };
                Content::Sequence(items)
            }
            Event::MappingStart(..) => {
                let (entries, end) = self.entries()?;
                range =
                    if is_flow { range.start..end } else { entries.first()?.start..entries.last()?.value.range.end };
                Content::Mapping(entries)
            }
            _ => return None,
        };
        let node = Node { range, is_flow, content };
        if let Some(id) = anchor {
            let value = node.value();
            let size = size_of(&value);
            self.allowance = self.allowance.checked_sub(size)?;
            self.anchors.insert(id, (value, size));
        }
        Some(node)
    }

    /// With the place after the closing bracket, if there is one.
    fn items(&mut self) -> Option<(Vec<Node>, usize)> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, span) => return Some((items, span.start.byte_offset()? + 1)),
                item => items.push(self.node(item)?),
            }
        }
    }

    fn entries(&mut self) -> Option<(Vec<Entry>, usize)> {
        let mut entries = Vec::new();
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, span) => return Some((entries, span.start.byte_offset()? + 1)),
                key => self.node(key)?,
            };
            let after = self.text.get(key.range.end..)?;
            let colon = after.trim_start().strip_prefix(':').unwrap_or(after);
            let (first, colon_end) = (self.next()?, self.text.len() - colon.len());
            let mut value = self.node(first)?;
            if value.range.is_empty() {
                value.range = colon_end..colon_end;
            }
            let name = key.value();
            let name = name.as_str().map_or_else(|| name.to_string(), str::to_owned);
            entries.push(Entry { key: name, start: key.range.start, colon_end, value });
        }
    }
}

/// A long text counts as many values.
fn size_of(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size_of).sum(),
        Value::Object(fields) => fields.values().map(size_of).sum(),
        other => other.as_str().map_or(0, |text| text.len() / 256),
    }
}

impl Node {
    /// With aliases and merges resolved.
    pub fn value(&self) -> Value {
        match &self.content {
            Content::Scalar(value, _) | Content::Alias(value) => value.clone(),
            Content::Sequence(items) => items.iter().map(Self::value).collect(),
            Content::Mapping(entries) => {
                let mut fields = Map::new();
                entries.iter().for_each(|entry| yaml::insert(&mut fields, entry.key.clone(), entry.value.value()));
                fields.into()
            }
        }
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        let Content::Mapping(entries) = &self.content else { return None };
        entries.iter().rfind(|entry| entry.key == key)
    }

    pub fn items(&self) -> &[Self] {
        if let Content::Sequence(items) = &self.content { items } else { &[] }
    }

    /// How many segments of the path are written out, and where the last of those starts.
    pub fn follow(&self, path: &[PathSegment]) -> (usize, usize) {
        let (mut node, mut reached) = (self, (0, self.range.start));
        for segment in path {
            let starting = |item| (item, Self::start(item));
            let next = match segment {
                PathSegment::Key(key) => node.entry(key).map(|entry| (&entry.value, entry.start)),
                PathSegment::Index(position) => node.items().get(*position).map(starting),
                PathSegment::Item(field, wanted) => {
                    let is_wanted =
                        |item: &&Self| item.entry(field).is_some_and(|entry| entry.value.value() == *wanted);
                    node.items().iter().find(is_wanted).map(starting)
                }
            };
            let Some((child, start)) = next else { break };
            (node, reached) = (child, (reached.0 + 1, start));
        }
        reached
    }

    fn start(&self) -> usize {
        self.range.start
    }
}

pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\n', '\r']).map_or(0, |at| at + 1)
}

/// Before the line break.
pub fn line_end(text: &str, offset: usize) -> usize {
    text[offset..].find(['\n', '\r']).map_or(text.len(), |length| offset + length)
}

/// Counted from 1.
pub fn line_number(text: &str, offset: usize) -> usize {
    let before = &text[..offset];
    1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count()
}
