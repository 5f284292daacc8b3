//! Turns a stream of YAML documents into JSON objects, one item of a list at a time.

use std::{cell::Cell, collections::HashMap, io::Read};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, Options, ParseResult, Parser, ScalarStyle};

use super::{Piece, Problem, Sink, limits, non_data, window::Window};

/// Hands each document, or each item of a list, to `sink`.
pub(super) fn split<R: Read>(window: &mut Window<R>, sink: Sink) -> Result<(), Problem> {
    let (failure, unparsed) = (Cell::new(None), Cell::new(0));
    let mut parsed_lines = 1;
    let lines = std::iter::from_fn(|| {
        let line = next_line(window, &mut parsed_lines, &unparsed);
        line.unwrap_or_else(|problem| {
            failure.set(Some(problem));
            None
        })
    });
    let characters = lines.fuse().flatten();
    let mut options = Options::default();
    options.set_emit_comments(false);
    let events = Parser::new_from_iter_with_options(characters, options).inspect(|_| unparsed.set(0));
    let result = Builder::new(events).stream(sink);
    failure.take().map_or(result, Err)
}

/// One line for the parser, after a blank one for each line that is not data, so that numbers stay true.
fn next_line<R: Read>(
    window: &mut Window<R>,
    parsed_lines: &mut usize,
    unparsed: &Cell<usize>,
) -> Result<Option<impl Iterator<Item = char> + use<R>>, Problem> {
    while non_data::skip(window)? {}
    let number = window.line();
    let blanks = number.saturating_sub(std::mem::replace(parsed_lines, number + 1));
    let line = String::from_utf8_lossy(window.take_line()?).into_owned();
    // The parser gathers a scalar whole before it reports it.
    if unparsed.replace(unparsed.get() + line.len()) > limits::OBJECT_BYTES {
        return Err(Problem::TooLarge(number));
    }
    let mut at = 0;
    let is_end = line.is_empty();
    let characters = std::iter::from_fn(move || line[at..].chars().next().inspect(|next| at += next.len_utf8()));
    Ok((!is_end).then(|| std::iter::repeat_n('\n', blanks).chain(characters)))
}

/// How much a value takes with its aliases expanded.
#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

impl Size {
    fn grow(&mut self, by: Self, line: usize) -> Result<(), Problem> {
        *self = Self { values: self.values + by.values, bytes: self.bytes + by.bytes };
        match *self {
            Self { values, .. } if values > limits::YAML_VALUES => Err(Problem::TooManyValues(line)),
            Self { bytes, .. } if bytes > limits::OBJECT_BYTES => Err(Problem::TooLarge(line)),
            _ => Ok(()),
        }
    }
}

struct Builder<I> {
    events: I,
    anchors: HashMap<usize, (Value, Size)>,
    /// Of all anchored values in this document.
    held: Size,
    /// Of the object being built.
    size: Size,
    /// How many more values aliases may add to the whole file. What is written out earns more.
    allowance: usize,
    line: usize,
}

impl<I: Iterator<Item = ParseResult<'static>>> Builder<I> {
    fn new(events: I) -> Self {
        let none = Size::default();
        Self { events, anchors: HashMap::new(), held: none, size: none, allowance: limits::YAML_VALUES, line: 1 }
    }

    fn stream(mut self, sink: Sink) -> Result<(), Problem> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(()),
                Event::DocumentStart(..) => {
                    self.anchors.clear();
                    (self.held, self.size) = Default::default();
                }
                Event::MappingStart(..) => self.document(sink)?,
                Event::SequenceStart(..) => {
                    sink(Piece::ListStart(b"{}"))?;
                    self.items(sink)?;
                    sink(Piece::ListEnd(b"{}"))?;
                }
                _ => {}
            }
        }
    }

    fn document(&mut self, sink: Sink) -> Result<(), Problem> {
        let line = self.line;
        let (mut head, mut is_list) = (Map::new(), false);
        let to_json = |head: &Map<String, Value>| Value::Object(head.clone()).to_string().into_bytes();
        while let Some(key) = self.key(1)? {
            match self.next()? {
                Event::SequenceStart(..) if key == "items" && !is_list => {
                    is_list = true;
                    sink(Piece::ListStart(&to_json(&head)))?;
                    self.items(sink)?;
                }
                event => insert(&mut head, key, self.value(event, 1)?),
            }
        }
        if !is_list && head.get("items").is_some_and(Value::is_null) {
            is_list = true;
            sink(Piece::ListStart(&to_json(&head)))?;
        }
        if !is_list {
            return sink(Piece::Document { json: Value::Object(head).to_string().as_bytes(), line });
        }
        // YAML has no closing bracket, but kubectl writes `kind: List` below the items.
        let has_kind = head.get("kind").and_then(Value::as_str).is_some_and(|kind| kind.ends_with("List"));
        if !has_kind && head.contains_key("apiVersion") {
            return Err(Problem::CutShort);
        }
        sink(Piece::ListEnd(&to_json(&head)))
    }

    fn items(&mut self, sink: Sink) -> Result<(), Problem> {
        let outer = self.size;
        loop {
            let event = self.next()?;
            if event == Event::SequenceEnd {
                self.size = outer;
                return Ok(());
            }
            let line = self.line;
            self.size = Size::default();
            sink(Piece::Item { json: self.value(event, 1)?.to_string().as_bytes(), line })?;
        }
    }

    /// `None` at the end of the mapping.
    fn key(&mut self, depth: usize) -> Result<Option<String>, Problem> {
        Ok(match self.next()? {
            Event::MappingEnd => None,
            event => Some(match self.value(event, depth)? {
                Value::String(text) => text,
                Value::Array(_) | Value::Object(_) => {
                    return Err(self.syntax("a key must be plain text; if this is a Helm template, render it first"));
                }
                scalar => scalar.to_string(),
            }),
        })
    }

    fn value(&mut self, event: Event, depth: usize) -> Result<Value, Problem> {
        if depth > limits::DEPTH {
            return Err(Problem::TooDeep(self.line));
        }
        let (anchor, before) = (event.anchor_id(), self.size);
        self.size.grow(Size { values: 1, bytes: event.scalar().map_or(0, |(text, _)| text.len()) }, self.line)?;
        let value = match event {
            Event::Scalar(text, ScalarStyle::Plain, _, tag) if tag.as_ref().is_none_or(|tag| tag.suffix() != "str") => {
                plain(text.into_owned())
            }
            Event::Scalar(text, ..) => Value::String(text.into_owned()),
            Event::Alias(id) => {
                let (value, size) =
                    self.anchors.get(&id).ok_or_else(|| self.syntax("an alias refers to its own parent"))?;
                self.size.grow(*size, self.line)?;
                let cost = size.values + size.bytes / 256;
                self.allowance = self.allowance.checked_sub(cost).ok_or(Problem::TooManyValues(self.line))?;
                if depth + depth_of(value) > limits::DEPTH {
                    return Err(Problem::TooDeep(self.line));
                }
                value.clone()
            }
            Event::SequenceStart(..) => {
                let mut elements = Vec::new();
                loop {
                    match self.next()? {
                        Event::SequenceEnd => break Value::Array(elements),
                        event => elements.push(self.value(event, depth + 1)?),
                    }
                }
            }
            Event::MappingStart(..) => {
                let mut map = Map::new();
                while let Some(key) = self.key(depth + 1)? {
                    let event = self.next()?;
                    insert(&mut map, key, self.value(event, depth + 1)?);
                }
                Value::Object(map)
            }
            _ => return Err(self.syntax("expected a value")),
        };
        if let Some(id) = anchor {
            let size = Size { values: self.size.values - before.values, bytes: self.size.bytes - before.bytes };
            self.held.grow(size, self.line)?;
            self.anchors.insert(id, (value.clone(), size));
        }
        Ok(value)
    }

    fn next(&mut self) -> Result<Event<'static>, Problem> {
        match self.events.next().ok_or(Problem::CutShort)? {
            Ok((event, span)) => {
                self.line = span.start.line();
                self.allowance += limits::ALIAS_FACTOR;
                Ok(event)
            }
            Err(error) => {
                self.line = error.marker().line();
                Err(self.syntax(&error.info()))
            }
        }
    }

    fn syntax(&self, cause: &str) -> Problem {
        Problem::Syntax { line: self.line, cause: format!("not valid YAML: {cause}") }
    }
}

/// The key `<<` merges mappings in, below the keys that are stated.
pub(in crate::collect) fn insert(map: &mut Map<String, Value>, key: String, value: Value) {
    match value {
        Value::Object(merged) if key == "<<" => merged.into_iter().for_each(|(key, value)| {
            map.entry(key).or_insert(value);
        }),
        Value::Array(several) if key == "<<" => several.into_iter().for_each(|one| insert(map, key.clone(), one)),
        value => drop(map.insert(key, value)),
    }
}

fn depth_of(value: &Value) -> usize {
    match value {
        Value::Array(elements) => 1 + elements.iter().map(depth_of).max().unwrap_or(0),
        Value::Object(map) => 1 + map.values().map(depth_of).max().unwrap_or(0),
        _ => 0,
    }
}

/// Only whole numbers become numbers. A fraction is an exact quantity as text, and `5e4567` may be a hash.
pub(in crate::collect) fn plain(text: String) -> Value {
    match text.as_str() {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => Value::Bool(true),
        "false" | "False" | "FALSE" => Value::Bool(false),
        _ => match text.parse::<i64>() {
            Ok(number) if number.to_string() == text => number.into(),
            _ => whole_number_as_go_writes_it(&text).map_or(Value::String(text), Value::from),
        },
    }
}

/// Helm writes 1000000 as `1e+06`. No hash has that plus sign.
fn whole_number_as_go_writes_it(text: &str) -> Option<i64> {
    let float: f64 = text.contains("e+").then(|| text.parse().ok())??;
    (float.fract() == 0.0 && float.abs() < 1e15).then_some(float as i64)
}
