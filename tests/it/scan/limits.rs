//! Input beyond the stated limits is refused before much of it has been read.

use std::io::{self, Read};

use podledger::collect::files::{self, Problem, limits};
use serde_json::json;

use super::{pod, read};

/// Reads `start` and then `filler` without end, so only a limit can stop it.
fn endless(start: &str, filler: u8) -> Problem {
    let budget = 2 * limits::OBJECT_BYTES as u64;
    files::read(start.as_bytes().chain(io::repeat(filler).take(budget)), &mut |_| {}).unwrap_err()
}

fn problem(content: &str) -> Problem {
    files::read(content.as_bytes(), &mut |_| {}).unwrap_err()
}

#[test]
fn an_endless_object_is_refused() {
    assert!(matches!(endless(r#"{"items": [{"a": ""#, b'x'), Problem::TooLarge(1)));
    assert!(matches!(endless("kind: Pod\na: ", b'x'), Problem::TooLarge(2)));
    assert!(matches!(endless("", 0), Problem::TooLarge(1)));
}

#[test]
fn deep_nesting_is_refused() {
    assert!(matches!(endless(r#"{"a": "#, b'['), Problem::TooDeep(1)));
    let indented: String = (0..limits::DEPTH + 2).map(|depth| format!("{}a:\n", " ".repeat(depth))).collect();
    assert!(matches!(problem(&indented), Problem::TooDeep(_)));
    assert!(matches!(problem(&format!("a: {}", "[".repeat(100_000))), Problem::TooDeep(_) | Problem::Syntax { .. }));
    let chained: String = (1..300).map(|level| format!("a{level}: &a{level} [*a{}]\n", level - 1)).collect();
    assert!(matches!(problem(&format!("a0: &a0 x\n{chained}")), Problem::TooDeep(_)));
}

#[test]
fn aliases_cannot_multiply_without_bound() {
    let laughs: String =
        (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))).collect();
    assert!(matches!(problem(&format!("a0: &a0 lol\n{laughs}")), Problem::TooManyValues(_)));
    let long = format!("a: &a {}\nb: [{}]\n", "x".repeat(100_000), "*a,".repeat(1000));
    assert!(matches!(problem(&long), Problem::TooLarge(2)));
    assert!(problem("a: &a [*a]\n").to_string().contains("its own parent"));
}

#[test]
fn a_list_cannot_repeat_a_large_anchor_without_bound() {
    let content = format!("a: &a [{}]\nitems: [{}]\n", "1,".repeat(1000), "*a,".repeat(10_000));
    assert!(matches!(problem(&content), Problem::TooManyValues(_)));
}

#[test]
fn the_largest_object_that_a_cluster_stores_is_read() {
    let mut large = pod("shop", "a");
    large["spec"]["containers"][0]["env"] = json!([{"name": "A", "value": "x".repeat(3 << 19)}]);
    large["spec"]["unknown"] = (0..100).fold(json!(1), |inner, _| json!({"a": inner}));
    assert_eq!(read(large.to_string()).pods.len(), 1);
}
