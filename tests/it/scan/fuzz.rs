//! Seeded fuzzing of the file readers. `PODLEDGER_FUZZ_ROUNDS` makes a run longer.

use std::io::{self, Read};

use fastrand::Rng;
use podledger::collect::{
    dump::{self, Options},
    files,
};
use serde_json::{Value, json};

use super::{list, pod, recorded};

pub fn rounds(quick: u64) -> std::ops::Range<u64> {
    0..std::env::var("PODLEDGER_FUZZ_ROUNDS").map_or(quick, |rounds| rounds.parse().unwrap())
}

/// One real object of each kind.
pub fn samples() -> Vec<Value> {
    let mut items =
        serde_json::from_str::<Value>(&recorded("t5/cluster.json.gz")).unwrap()["items"].as_array().unwrap().clone();
    items.dedup_by_key(|item| item["kind"].clone());
    items
}

const TOKENS: [&[u8]; 24] = [
    b"{",
    b"}",
    b"[",
    b"]",
    b"\"",
    b"\\",
    b",",
    b":",
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"null",
    b"- ",
    b"---\n",
    b"&a ",
    b"*a",
    b"<<: ",
    b"!!x ",
    b"|\n",
    b"\"items\":[",
    b"\nWarning: ",
    b"\n==== START logs for container ",
];

fn mangle(rng: &mut Rng, content: &[u8]) -> Vec<u8> {
    let mut content = content.to_vec();
    for _ in 0..rng.usize(1..5) {
        let start = rng.usize(..=content.len());
        let end = content.len().min(start + rng.usize(..40));
        match rng.u8(..8) {
            0 => content.truncate(start),
            1 | 2 => drop(content.drain(start..end)),
            3 => drop(content.splice(start..start, content[start..end].to_vec())),
            _ => drop(content.splice(start..start, TOKENS[rng.usize(..TOKENS.len())].iter().copied())),
        }
    }
    content
}

#[test]
fn mangled_files_give_a_snapshot_or_one_line() {
    let few = list(samples().into_iter().take(3));
    let seeds = [few.to_string(), format!("{few:#}"), serde_saphyr::to_string(&few).unwrap()];
    let (mut accepted, mut refused) = (0, 0);
    for seed in rounds(600) {
        let rng = &mut Rng::with_seed(seed);
        let content = mangle(rng, seeds[seed as usize % seeds.len()].as_bytes());
        match dump::read_bytes(&content, &Options::default()) {
            Ok(_) => accepted += 1,
            Err(error) => {
                refused += 1;
                assert!(!error.to_string().contains(char::is_control), "seed {seed}: {error:?}");
            }
        }
    }
    assert!(accepted > 20 && refused > 20, "{accepted} accepted, {refused} refused");
}

/// Replaces one value, anywhere, with something extreme or of another type.
pub fn spoil(rng: &mut Rng, value: &mut Value) {
    let children: Vec<&mut Value> = match value {
        Value::Array(elements) => elements.iter_mut().collect(),
        Value::Object(map) => map.values_mut().collect(),
        _ => Vec::new(),
    };
    let Some(child) = rng.choice(children) else { return };
    if (child.is_array() || child.is_object()) && rng.u8(..6) > 0 {
        return spoil(rng, child);
    }
    let odd = json!([null, true, -1, 0, i32::MAX, u32::MAX, i64::MIN, u64::MAX, 1e300, "", "é\u{0}\n", "8Ei", "1n", "2147483647%",
        "9999-12-31T23:59:60Z", "0001-01-01T00:00:00Z", [], [null], [[]], {}, {"a": {}}]);
    *child = rng.choice(odd.as_array().unwrap()).unwrap().clone();
}

#[test]
fn a_spoiled_object_never_costs_another_one() {
    let samples = samples();
    for seed in rounds(1500) {
        let rng = &mut Rng::with_seed(seed);
        let mut object = samples[rng.usize(..samples.len())].clone();
        (0..rng.usize(1..4)).for_each(|_| spoil(rng, &mut object));
        let content = list([object, pod("zoo", "bystander")]).to_string();
        let snapshot = dump::read_bytes(content.as_bytes(), &Options::default())
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert!(snapshot.pods.iter().any(|pod| pod.name == "bystander"), "seed {seed}");
    }
}

fn arbitrary(rng: &mut Rng, depth: usize) -> Value {
    let text = |rng: &mut Rng| {
        (0..rng.usize(..20))
            .map(|_| rng.choice(['"', '\\', '{', ']', ',', 'a', 'b', ' ', '\n', 'é']).unwrap())
            .collect::<String>()
    };
    match rng.u8(..if depth == 0 { 3 } else { 5 }) {
        0 => json!(rng.i32(..)),
        1 => json!(text(rng)),
        2 => json!(rng.bool().then_some(true)),
        3 => (0..rng.usize(..4)).map(|_| arbitrary(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..4)).map(|_| (text(rng), arbitrary(rng, depth - 1))).collect(),
    }
}

/// Delivers a few bytes at a time, so that every token is split somewhere.
struct Trickle<'a>(&'a [u8], Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let count = into.len().min(1 << self.1.usize(..8));
        self.0.read(&mut into[..count])
    }
}

#[test]
fn the_splitter_agrees_with_serde_json_however_the_bytes_arrive() {
    for seed in rounds(1000) {
        let mut rng = Rng::with_seed(seed);
        let items: Vec<Value> = (0..rng.usize(..6)).map(|_| arbitrary(&mut rng, 4)).collect();
        let whole = json!({"before": arbitrary(&mut rng, 2), "items": items, "kind": "PodList"});
        let content = if rng.bool() { whole.to_string() } else { format!("{whole:#}") };
        let mut split = Vec::new();
        files::read_list(Trickle(content.as_bytes(), rng), &mut |item| {
            split.push(serde_json::from_slice::<Value>(item).unwrap())
        })
        .unwrap();
        assert_eq!(split, items, "seed {seed}");
    }
}
