//! Findings keep their figures and changes as values, and cluster text stays text in what is made from them.

use podledger::{
    model::{Amount, ApiObject, Bytes, Detail, FieldChange, FixStep, PathSegment, Statement, WorkloadRef},
    rules,
};
use serde_json::{Value, json};

use super::patch_in;

#[test]
fn a_stored_sentence_gives_its_figures_back_with_the_workload_that_each_is_of() {
    let (web, db) = (WorkloadRef::new("shop", "Deployment", "web"), WorkloadRef::new("pay", "StatefulSet", "db"));
    let statement = Statement::new("{name} was evicted {evictions}, as a neighbour used {use}.")
        .text("name", "{use}")
        .count("evictions", 3, "time")
        .amount_of("use", Bytes::mebibytes(900), &db);
    let finding = rules::by_id("repeated-eviction").unwrap().finding(&web, "First.", "").stating(statement);
    assert_eq!(finding.message, "First. {use} was evicted 3 times, as a neighbour used 900Mi.");
    let stored: Detail = serde_json::from_str(&serde_json::to_string(&finding.detail).unwrap()).unwrap();
    assert_eq!(stored.amount("evictions"), Some(&Amount::Count(3, "time".into())));
    assert_eq!(stored.statements[0].facts[2].of.as_deref(), Some(&db));
}

#[test]
fn hostile_names_stay_words_and_the_yaml_says_what_the_command_does() {
    let hostile = "a'; touch x; $(id) `id` ~/b";
    let path = ["spec", "template", "spec", "containers", &format!("[name={hostile}]"), "resources", "limits", "a/b"];
    let change = FieldChange::set(&path, "no");
    assert_eq!(change.path().nth(4), Some(PathSegment::Item("name".into(), hostile.into())));
    let step = FixStep::patch("", ApiObject::new("apps", "Deployment", hostile, hostile), vec![change]);
    let [yaml, command] = <[_; 2]>::try_from(step.snippets()).unwrap();
    assert_eq!(
        shlex::split(&command.text).unwrap()[..7],
        ["kubectl", "-n", hostile, "patch", "deployment", hostile, "-p"]
    );
    let container = json!({"name": hostile, "resources": {"limits": {"a/b": "no"}}});
    let expected = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
    assert_eq!(
        (patch_in(&command.text), serde_saphyr::from_str::<Value>(&yaml.text).unwrap()),
        (expected.clone(), expected)
    );
}

#[test]
fn an_item_of_a_custom_resources_list_is_patched_by_position_or_not_at_all() {
    let commands = |item| {
        let change = FieldChange::set(&["spec", "triggers", item, "value"], "80");
        FixStep::patch("", ApiObject::new("keda.sh", "ScaledObject", "shop", "web"), vec![change]).commands()
    };
    let by_position = &commands("[1]")[0];
    assert!(by_position.starts_with("kubectl -n shop patch scaledobject.keda.sh/web --type json -p"), "{by_position}");
    assert_eq!(patch_in(by_position), json!([{"op": "add", "path": "/spec/triggers/1/value", "value": "80"}]));
    assert_eq!(commands("[name=cpu]"), [""; 0]);
}
