use proptest::prelude::*;
use serde_json::{Value, json};

use super::rewrite;
use crate::{
    fix::objects,
    model::{FieldChange, block_yaml},
};

/// By another reader than the one that the rewriting checks itself with.
fn parsed(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

fn changed(text: &str, path: &str, value: Value) -> String {
    let mut wanted = parsed(text);
    objects::apply(&mut wanted, &FieldChange::set(&path.split('.').collect::<Vec<_>>(), value)).unwrap();
    let new = rewrite(text, &wanted).unwrap_or_else(|| panic!("no edit of {path} in\n{text}"));
    assert_eq!(parsed(&new), wanted, "{new}");
    new
}

#[test]
fn only_the_bytes_of_the_value_change() {
    for (before, path, value, after) in [
        ("a: 1Gi   # why\nb: x\n", "a", json!("2Gi"), "a: 2Gi   # why\nb: x\n"),
        ("é: \"ü\"\r\na: '1Gi'\r\n", "a", json!("2Gi"), "é: \"ü\"\r\na: '2Gi'\r\n"),
        ("\u{feff}a: \"1Gi\"", "b", json!("x"), "\u{feff}a: \"1Gi\"\nb: x"),
        (
            "a:\r\n    b: 1 # one\r\n# end\r\n",
            "a.c.d",
            json!("2"),
            "a:\r\n    b: 1 # one\r\n    c:\r\n        d: \"2\"\r\n# end\r\n",
        ),
        ("a: {} # none\nb: 1\n", "a.c", json!("5m"), "a: # none\n  c: 5m\nb: 1\n"),
        ("a:\nb: 1\n", "a.c", json!("5m"), "a:\n  c: 5m\nb: 1\n"),
        ("a: {b: 1}\n", "a.c.d", json!("x, z"), "a: {b: 1, c: {d: \"x, z\"}}\n"),
        ("{\n\t\"a\": 1\n}\n", "b.c", json!("5m"), "{\n\t\"a\": 1,\n\t\"b\": {\"c\": \"5m\"}\n}\n"),
        ("a: |\n  text\n\nb: 1\n", "b", json!(2), "a: |\n  text\n\nb: 2\n"),
        ("a: |\n  text\n", "b", json!(2), "a: |\n  text\nb: 2\n"),
        ("a: 1\n# of b\nb:\n  c: 1\n# of d\nd: 1\n", "b", Value::Null, "a: 1\n# of b\n# of d\nd: 1\n"),
        ("l:\n- k: 1\n  name: x\n", "l.[name=x].k", Value::Null, "l:\n- name: x\n"),
        (
            "l:\n- a # first\n- b\nz: 1\n",
            "l",
            json!(["a", "b", {"c": 1, "d": 2}]),
            "l:\n- a # first\n- b\n- c: 1\n  d: 2\nz: 1\n",
        ),
        ("l:\n  - a\n  - b # second\n", "l", json!(["b"]), "l:\n  - b # second\n"),
    ] {
        assert_eq!(changed(before, path, value), after);
    }
}

#[test]
fn a_change_on_either_side_of_an_anchor_leaves_the_other_side_its_value() {
    let text = "a: &size\n  cpu: 1m\n  memory: 1Gi\nb: *size # same\n";
    let merged =
        |a: &str, b: &str| format!("a: &size\n  cpu: {a}\n  memory: 1Gi\nb: # same\n  <<: *size\n  cpu: {b}\n");
    assert_eq!(changed(text, "b.cpu", json!("2m")), merged("1m", "2m"));
    assert_eq!(changed(text, "a.cpu", json!("2m")), merged("2m", "1m"));
    let size = json!({"cpu": "2m", "memory": "1Gi"});
    assert_eq!(rewrite(text, &json!({"a": size, "b": size})).unwrap(), text.replace("1m", "2m"));
    assert_eq!(rewrite("a: &s {k: 1, l: 1}\nb: {<<: *s }\n", &json!({"a": {"k": 1, "l": 1}, "b": {"k": 1}})), None);
}

fn values() -> impl Strategy<Value = Value> {
    let texts = ["512Mi", "1", "0.5", "no", "a: b", "# x", "it's", "ü", "- z", "two\nlines", "*a", ""];
    let leaves = prop_oneof![prop::sample::select(texts.to_vec()).prop_map(Value::from), (0..3).prop_map(Value::from)];
    // A line break cannot be suggested, so only the documents have one.
    leaves.prop_recursive(4, 24, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::btree_map("[a-d]", inner, 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn without_line_breaks(value: Value) -> Value {
    serde_json::from_str(&value.to_string().replace("\\n", " ")).unwrap()
}

proptest! {
    #[test]
    fn any_value_becomes_any_other_and_the_rest_of_the_text_stays(old in values(), new in values(), style in 0..4, crlf: bool) {
        let (old, new) = (json!({"first": 1, "x": old, "last": 1}), json!({"first": 1, "x": without_line_breaks(new), "last": 1}));
        let middle = match style {
            0 => block_yaml(&json!({"x": without_line_breaks(old["x"].clone())})),
            1 => block_yaml(&json!({"x": without_line_breaks(old["x"].clone())})).replace('\n', " # note\n"),
            2 => format!("x: {}", old["x"]),
            _ => format!("x: {:#}", old["x"]).replace('\n', "\n  "),
        };
        let ends = |text: &str| if crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        let (head, tail) = (ends("# head\nfirst:   1 # one\n\nx:"), ends("\n\n# about last\n'last': 1\n"));
        let text = format!("{head}{}{tail}", ends(&middle[2..]));
        let result = rewrite(&text, &new);
        prop_assert!(result.is_some(), "{text}");
        let result = result.unwrap();
        prop_assert_eq!(parsed(&result), new.clone(), "{}", result);
        prop_assert!(result.starts_with(&head) && result.ends_with(&tail), "{result}");
        prop_assert_eq!(result.matches('\r').count(), if crlf { result.matches('\n').count() } else { 0 });
        prop_assert_eq!(rewrite(&result, &new), Some(result));
    }
}
