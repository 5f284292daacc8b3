//! Takes the size of a heap from a container's env, command and args. The text goes no further than this file.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};

use crate::model::{Bytes, Heap, HeapRuntime, HeapSize};

/// Most lists hold none of these, and are passed over unparsed.
static MARKS: LazyLock<[Finder; 6]> = LazyLock::new(|| {
    ["-Xm", "MaxHeapSize", "RAMPercentage", "GOMEMLIMIT", "max-old-space", "max_old_space"].map(Finder::new)
});

/// Where a flag stands. Of two that set the same thing, the runtime obeys the one that is later here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    ToolOptions,
    LauncherOptions,
    /// A variable that a start script is likely to put on the command line, such as `JAVA_OPTS`.
    Script,
    CommandLine,
    Override,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flag {
    JvmMax,
    JvmInitial,
    JvmPercent,
    GoLimit,
    NodeOldSpace,
}

/// The heap flags in an `env`, a `command` or `args`, in their order. Any other shape holds none.
#[derive(Default)]
pub struct HeapFlags(Vec<(Flag, Place, HeapSize)>);

impl<'de> Deserialize<'de> for HeapFlags {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(from)?.get();
        let mut flags = Self::default();
        if MARKS.iter().any(|mark| mark.find(json.as_bytes()).is_some()) {
            for entry in serde_json::from_str::<Vec<Value>>(json).unwrap_or_default() {
                match entry.as_str() {
                    Some(argument) => flags.read_words(argument, Place::CommandLine),
                    None => flags.read_variable(&entry),
                }
            }
        }
        Ok(flags)
    }
}

impl HeapFlags {
    fn read_variable(&mut self, variable: &Value) {
        let value = variable["value"].as_str();
        let place = match variable["name"].as_str().unwrap_or_default() {
            "GOMEMLIMIT" => {
                let size = match value {
                    Some("" | "off") => return,
                    Some(text) => go_size(text).map_or(HeapSize::Unknown, HeapSize::Fixed),
                    None if variable["valueFrom"]["resourceFieldRef"]["resource"] == "limits.memory" => {
                        HeapSize::PercentOfLimit(100)
                    }
                    None => HeapSize::Unknown,
                };
                return self.0.push((Flag::GoLimit, Place::Script, size));
            }
            "JAVA_TOOL_OPTIONS" | "NODE_OPTIONS" => Place::ToolOptions,
            "JDK_JAVA_OPTIONS" => Place::LauncherOptions,
            "_JAVA_OPTIONS" => Place::Override,
            _ => Place::Script,
        };
        self.read_words(value.unwrap_or_default(), place);
    }

    fn read_words(&mut self, text: &str, place: Place) {
        let fixed = |size: Option<Bytes>| size.map_or(HeapSize::Unknown, HeapSize::Fixed);
        let mut words = text.split(|c: char| c.is_whitespace() || "\"';=,".contains(c)).filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            let (flag, size) = match word {
                "-XX:MaxHeapSize" => (Flag::JvmMax, fixed(words.next().and_then(jvm_size))),
                "-XX:MaxRAMPercentage" => (Flag::JvmPercent, percent(words.next())),
                "--max-old-space-size-percentage" => (Flag::NodeOldSpace, percent(words.next())),
                "--max-old-space-size" | "--max_old_space_size" => {
                    (Flag::NodeOldSpace, fixed(words.next().and_then(|count| scaled(count, 20))))
                }
                _ => match word.split_at_checked(4) {
                    Some(("-Xmx", size)) => (Flag::JvmMax, fixed(jvm_size(size))),
                    Some(("-Xms", size)) => (Flag::JvmInitial, fixed(jvm_size(size))),
                    _ => continue,
                },
            };
            self.0.push((flag, place, size));
        }
    }
}

/// The heap that these lists set together, if they set one.
pub fn of_container(container: &str, lists: [&HeapFlags; 3]) -> Option<Heap> {
    let obeyed = |wanted: Flag| {
        let found = lists.iter().flat_map(|list| &list.0).filter(|(flag, ..)| *flag == wanted);
        found.max_by_key(|(_, place, _)| *place).map(|(.., size)| *size)
    };
    let initial = match obeyed(Flag::JvmInitial) {
        Some(HeapSize::Fixed(size)) => Some(size),
        _ => None,
    };
    // The JVM ignores a percentage beside a fixed size.
    let (runtime, max) = match obeyed(Flag::JvmMax).or_else(|| obeyed(Flag::JvmPercent)) {
        max if max.is_some() || initial.is_some() => (HeapRuntime::Jvm, max),
        _ => match obeyed(Flag::NodeOldSpace) {
            Some(max) => (HeapRuntime::Node, Some(max)),
            None => (HeapRuntime::Go, Some(obeyed(Flag::GoLimit)?)),
        },
    };
    Some(Heap { container: container.to_owned(), runtime, max, initial })
}

fn percent(word: Option<&str>) -> HeapSize {
    let share = word.and_then(|word| word.parse::<f64>().ok()).filter(|share| *share > 0.0 && *share <= 100.0);
    share.map_or(HeapSize::Unknown, |share| HeapSize::PercentOfLimit(share.ceil() as u8))
}

fn jvm_size(text: &str) -> Option<Bytes> {
    with_unit(&text.to_ascii_lowercase(), [("k", 10), ("m", 20), ("g", 30), ("t", 40), ("", 0)])
}

fn go_size(text: &str) -> Option<Bytes> {
    with_unit(text, [("KiB", 10), ("MiB", 20), ("GiB", 30), ("TiB", 40), ("B", 0), ("", 0)])
}

fn with_unit<const N: usize>(text: &str, units: [(&str, u32); N]) -> Option<Bytes> {
    units.into_iter().find_map(|(unit, doublings)| scaled(text.strip_suffix(unit)?, doublings))
}

fn scaled(count: &str, doublings: u32) -> Option<Bytes> {
    count.parse::<i64>().ok().filter(|count| *count > 0)?.checked_mul(1 << doublings).map(Bytes)
}
