//! `simulate outage`.

use serde_json::json;

use super::running::{Running, cpu};
use crate::placement::scene::apart;

const WAITS: &str =
    "tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]";

#[test]
fn budgets_protect_nothing_and_some_pods_never_return() {
    let answer = Running::on("a1 b1 b2")
        .deployment("single", "a1", WAITS)
        .budget("single", "maxUnavailable: 0")
        .deployment("stubborn", "a1 b1", "tolerations: [{operator: Exists}]")
        .workload("StatefulSet", "db", "a1", WAITS)
        .workload("Pod", "debug", "a1", "")
        .deployment("disk", "a1", "")
        .disk("disk-0", "pool", "general")
        .scanned()
        .simulate("outage -l topology.kubernetes.io/zone=a");
    answer
        .says("single", "moves", &["5 minutes", "no ready replica"])
        .says("stubborn", "stranded", &["never replaced", "tolerationSeconds"])
        .says("db", "stranded", &["stays Terminating", "out-of-service", "Checked: it then moves"])
        .says("debug-0", "lost", &[])
        .says("disk", "moves", &["stays attached"]);
    let down = ["single", "stubborn", "db", "disk"].map(|name| answer.row(name)["down"].clone());
    assert_eq!(down, [json!("temporarily"), json!(null), json!("indefinitely"), json!("indefinitely")]);
    assert_eq!(answer.code, Some(1));
}

#[test]
fn a_terminating_pod_keeps_its_replacement_out_of_its_zone() {
    let scanned = Running::on("a1 a2 b1").deployment("web", "a1 b1", &apart("web", "ZONE")).scanned();
    scanned.simulate("drain a1").says("web", "moves", &[]);
    scanned.simulate("outage a1").says("web", "stranded", &["Terminating pod on a failed node"]);
}

#[test]
fn a_template_that_names_its_node_is_told_to_drop_that() {
    let scanned = Running::on("a1 b1").deployment("agent", "a1", "nodeName: a1").scanned();
    let phrases = ["has `nodeName: a1`", "Remove `nodeName`", "Checked: it then moves"];
    let answer = scanned.simulate("outage a1");
    answer.says("agent", "stranded", &phrases);
    assert!(answer.row("agent")["commands"].to_string().contains("nodeName"), "{:#}", answer.row("agent"));
}

#[test]
fn the_capacity_that_is_short_is_told() {
    let answer = Running::on("a1 b1").deployment("web", "a1 a1 a1 b1 b1 b1", &cpu("1")).scanned().simulate("outage a1");
    assert_eq!(answer.json["shortage"], json!({"pods": 2, "cpu_millicores": 2000, "memory_bytes": 0}));
}

#[test]
fn the_node_controller_may_hold_back_when_most_of_a_small_zone_fails() {
    let scanned = Running::on("a1 a2 a3 a4 b1").deployment("web", "a1", "").scanned();
    scanned.simulate("outage a1 a2").says("web", "moves", &[]);
    scanned.simulate("outage a1 a2 a3").says("web", "uncertain", &["evicts nothing"]);
    scanned.simulate("outage a1 a2 a3 a4").says("web", "moves", &[]);
}
