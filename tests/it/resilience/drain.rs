//! `simulate drain`, on one small cluster for each thing that decides an outcome.

use serde_json::json;

use super::running::{Running, cpu, spread};
use crate::{placement::scene::apart, support::Run};

#[test]
fn budgets_are_counted_as_the_eviction_api_counts_them() {
    let scanned = Running::on("a1 b1 c1")
        .deployment("rounded-up", "a1 b1 c1", "")
        .budget("rounded-up", "minAvailable: 80%")
        .deployment("one-of-three", "a1 a1 b1", "")
        .budget("one-of-three", "maxUnavailable: 1%")
        .deployment("twice", "a1 b1", "")
        .budget("twice", "maxUnavailable: 1")
        .budget_named("again", "app: twice", "minAvailable: 0")
        .deployment("sick", "a1 b1", "")
        .unready("sick-0")
        .unready("sick-1")
        .budget("sick", "maxUnavailable: 1")
        .deployment("sick-but-free", "a1", "")
        .unready("sick-but-free-0")
        .budget("sick-but-free", "minAvailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow")
        .deployment("one-sick", "a1 b1", "")
        .unready("one-sick-0")
        .budget("one-sick", "minAvailable: 1")
        .workload("Job", "batch", "a1", "restartPolicy: Never")
        .budget("batch", "maxUnavailable: 1")
        .workload("DaemonSet", "agent", "a1", "")
        .scanned();
    let answer = scanned.simulate("drain a1");
    answer
        .says("rounded-up", "blocked", &["needs 3 ready pods and has 3", "Set `maxUnavailable: 1`", "it then moves"])
        .says("one-of-three", "moves", &[])
        .says("twice", "blocked", &["more than one", "Delete the budget", "Checked: it then moves"])
        .says("sick", "blocked", &["`unhealthyPodEvictionPolicy: AlwaysAllow` in the budget `sick-pdb`. Checked"])
        .says("sick-but-free", "moves", &[])
        .says("one-sick", "moves", &[])
        .says("batch", "blocked", &["a Job has none", "`minAvailable: 0`"])
        .sums_up("would hang");
    assert_eq!((answer.code, answer.json["rows"].as_array().unwrap().len()), (Some(1), 7));
    assert!(answer.row("rounded-up")["commands"][0].as_str().unwrap().contains("rounded-up-pdb"));
    assert_eq!((&answer.row("one-of-three")["pods"], &answer.row("sick")["team"]), (&json!(2), &json!("unowned")));
}

#[test]
fn a_pending_replacement_blocks_a_drain_of_several_nodes_but_not_a_rolling_one() {
    let scanned = Running::on("a1 b1 c1")
        .deployment("web", "a1 b1 c1", &apart("web", "HOST"))
        .budget("web", "maxUnavailable: 1")
        .workload("StatefulSet", "db", "a1 a1", "")
        .disk("db-0", "HOST", "a1")
        .disk("db-1", "HOST", "a1")
        .budget("db", "maxUnavailable: 1")
        .scanned();
    let phrases =
        ["waits for a ready replacement", "stays Pending", "preferred instead of required", "one node at a time"];
    scanned.simulate("drain a1 b1").says("web", "blocked", &phrases);
    scanned.simulate("drain b1").says("web", "stranded", &["anti-affinity"]);
    scanned.simulate("drain -l pool=general --one-by-one").says("web", "moves", &["wait for a node to return"]).says(
        "db",
        "blocked",
        &["While `a1` is out"],
    );
    assert_eq!(scanned.simulate("drain b1 c1 --one-by-one").code, Some(0));
}

#[test]
fn a_waiting_pod_may_take_the_room_on_a_node_that_returns() {
    let full = Running::on("a1").deployment("web", "a1", &cpu("3"));
    full.scanned().simulate("drain a1 --one-by-one").says("web", "moves", &[]);
    let waiting =
        "spec: {nodeName: null}, status: {phase: Pending, conditions: [{type: PodScheduled, status: 'False'}]}";
    let queued = full.deployment("queued", "a1", &cpu("2")).changing("queued-0", waiting);
    queued.scanned().simulate("drain a1 --one-by-one").says("web", "uncertain", &[]);
}

#[test]
fn volumes_ordered_sets_and_cordoned_domains_strand_pods() {
    let answer = Running::on("a1 b1 b2")
        .workload("StatefulSet", "zonal", "a1 b1", "")
        .disk("zonal-0", "ZONE", "a")
        .workload("StatefulSet", "ordered", "b1 a1", "")
        .unready("ordered-0")
        .workload("StatefulSet", "parallel", "b1 a1", "")
        .changing("parallel", "spec: {podManagementPolicy: Parallel}")
        .unready("parallel-0")
        .deployment("spread", "a1 b1", &spread("spread", "ZONE", ""))
        .deployment("honoring", "a1 b1", &spread("honoring", "ZONE", "nodeTaintsPolicy: Honor"))
        .scanned()
        .simulate("drain a1");
    answer
        .says("zonal", "stranded", &["volume of `data-zonal-0`"])
        .says("ordered", "stranded", &["while `ordered-0` is not ready"])
        .says("parallel", "moves", &[])
        .says("spread", "stranded", &["cordoned node still counts", "`nodeTaintsPolicy: Honor`", "it then moves"])
        .says("honoring", "moves", &[]);
}

#[test]
fn a_cordon_brings_no_taint_where_no_kubelets_and_so_no_node_controller_run() {
    let cluster = Running::on("a1 b1").deployment("web", "a1 b1", &spread("web", "ZONE", "nodeTaintsPolicy: Honor"));
    let bare = ["a1", "b1"].iter().fold(cluster, |cluster, node| cluster.changing(node, "status: {nodeInfo: null}"));
    bare.scanned().simulate("drain a1").says("web", "stranded", &["no node controller", "ScheduleAnyway"]);
}

#[test]
fn room_is_certain_only_if_no_order_can_take_it() {
    let cluster = Running::on("a1 b1").deployment("filler", "b1", &cpu("2")).deployment("first", "a1", &cpu("1500m"));
    cluster.scanned().simulate("drain a1").says("first", "moves", &[]);
    let contested = cluster.clone().deployment("second", "a1", &cpu("1")).scanned().simulate("drain a1");
    contested.says("first", "uncertain", &["other displaced pods can take that room"]).says("second", "uncertain", &[]);
    assert_eq!(
        (contested.code, &contested.json["shortage"]["pods"], &contested.json["safe"]),
        (Some(0), &json!(1), &json!(false))
    );
    // A pod that cannot be evicted takes no room.
    let held = cluster.clone().deployment("second", "a1", &cpu("1")).budget("second", "maxUnavailable: 0");
    held.scanned().simulate("drain a1").says("first", "moves", &[]);
    let too_many = Running::on("a1 b1").deployment("filler", "b1", &cpu("2")).deployment("web", "a1 a1 a1", &cpu("1"));
    too_many.scanned().simulate("drain a1").says("web", "stranded", &["Add a node"]).sums_up("1 cpu");
}

#[test]
fn a_large_zone_moves_exactly_as_long_as_the_others_hold_all_its_pods() {
    let names = |zone: char, count: usize| (0..count).map(move |number| format!("{zone}{number}"));
    // Each node holds four pods. With 75 and 140 the answer is clear, and with the others it is close.
    for (drained, outcome) in [(75, "moves"), (130, "moves"), (131, "uncertain"), (140, "uncertain")] {
        let empty = Running::on(&names('a', drained).chain(names('b', 130)).collect::<Vec<_>>().join(" "));
        let fill = |cluster: Running, node: String| {
            cluster.deployment(&format!("on-{node}"), &[node.as_str(); 4].join(" "), &cpu("1"))
        };
        let answer = names('a', drained).fold(empty, fill).scanned().simulate("drain -l topology.kubernetes.io/zone=a");
        names('a', drained).for_each(|node| _ = answer.says(&format!("on-{node}"), outcome, &[]));
    }
}

#[test]
fn the_order_of_evictions_can_decide_between_blocked_and_stranded() {
    let cluster = Running::on("a1 b1").workload("StatefulSet", "db", "a1 a1", "").disk("db-1", "HOST", "a1");
    let answer = cluster.budget("db", "maxUnavailable: 1").scanned().simulate("drain a1");
    answer.says("db", "uncertain", &["between `blocked` and `stranded`"]);
}

#[test]
fn workloads_too_large_to_search_still_get_their_outcome() {
    let nodes: Vec<_> =
        ["a", "b", "c"].iter().flat_map(|zone| (0..14).map(move |number| format!("{zone}{number}"))).collect();
    let everywhere = nodes.join(" ");
    let scanned = Running::on(&everywhere)
        .deployment("spread", &everywhere, &spread("spread", "ZONE", ""))
        .budget("spread", "maxUnavailable: 2")
        .deployment("honoring", &everywhere, &spread("honoring", "ZONE", "nodeTaintsPolicy: Honor"))
        .budget("honoring", "maxUnavailable: 2")
        .deployment("apart", &nodes[..28].join(" "), &apart("apart", "HOST"))
        .deployment("crowded", &nodes[..29].join(" "), &apart("crowded", "HOST"))
        .scanned();
    let answer = scanned.simulate("drain -l topology.kubernetes.io/zone=a");
    answer.says("spread", "blocked", &[]).says("honoring", "moves", &[]).says("apart", "moves", &[]).says(
        "crowded",
        "stranded",
        &[],
    );
    let rolling = scanned.simulate("drain -l topology.kubernetes.io/zone=a --one-by-one");
    assert_eq!(rolling.json["safe"], true, "{:#}", rolling.json);
}

#[test]
fn a_pod_of_higher_priority_preempts_and_its_victims_are_named() {
    let answer = Running::on("a1 b1")
        .deployment("urgent", "a1", &format!("priority: 1000, {}", cpu("2")))
        .deployment("polite", "a1", &format!("priority: 1000, preemptionPolicy: Never, {}", cpu("5")))
        .deployment("small", "b1", &cpu("1"))
        .deployment("large", "b1", &cpu("2500m"))
        .scanned()
        .simulate("drain a1");
    answer.says("urgent", "moves", &["preempts", "shop/Deployment/large"]).says("polite", "stranded", &[]);
    assert_eq!(
        (&answer.json["preempted"][0]["pod"], &answer.json["preempted"][0]["finds_room"]),
        (&json!("large-0"), &json!(false))
    );
    assert_eq!(answer.json["preempted"].as_array().unwrap().len(), 1);
}

#[test]
fn what_else_stops_a_drain_and_who_goes_down_is_named() {
    let answer = Running::on("a1 b1")
        .workload("Pod", "debug", "a1", "")
        .deployment("cache", "a1", "volumes: [{name: scratch, emptyDir: {}}]")
        .deployment("kept", "a1 b1", "")
        .changing("kept-0", "metadata: {annotations: {karpenter.sh/do-not-disrupt: 'true', cluster-autoscaler.kubernetes.io/safe-to-evict: 'false'}}")
        .deployment("guarded", "a1 a1", "")
        .budget("guarded", "minAvailable: 1")
        .scanned()
        .simulate("drain a1");
    answer
        .says("debug-0", "lost", &["--force"])
        .says("cache", "moves", &["--delete-emptydir-data", "no ready replica"])
        .says("kept", "moves", &["do-not-disrupt", "safe-to-evict"])
        .sums_up("Without a ready replica for a time: `shop/cache`.");
    assert_eq!(answer.code, Some(0));
    assert_eq!(
        ["debug-0", "kept", "guarded"].map(|name| answer.row(name)["down"].clone()),
        [json!("indefinitely"), json!(null), json!(null)]
    );
}

#[test]
fn what_rests_on_an_autoscaler_or_on_missing_data_is_uncertain() {
    let full = Running::on("a1 b1").deployment("web", "a1 b1", &cpu("3")).deployment("small", "a1", "");
    let pool = "apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: spare}, spec: {template: {spec: {requirements: []}}}";
    let grown = full.clone().object(pool).scanned().simulate("drain a1");
    grown.says("web", "uncertain", &["new node", "`spare`"]).says("small", "moves", &[]);
    assert_eq!(grown.row("web")["needs_new_node"], true);

    let mut without_budgets = full;
    without_budgets.objects.retain(|object| object["kind"] != "PodDisruptionBudgetList");
    let answer = without_budgets.scanned().simulate("drain a1");
    answer.says("small", "uncertain", &["lacks PodDisruptionBudgets"]).sums_up("cannot be called safe");
    assert_eq!((&answer.json["safe"], &answer.json["coverage"]["complete"]), (&json!(false), &json!(false)));
}

#[test]
fn nodes_are_chosen_as_with_kubectl_and_a_slip_is_an_error() {
    let scanned = Running::on("a1 a2 b1").deployment("web", "a1", "").scanned();
    let nodes = |words: &str| scanned.simulate(&format!("drain {words}")).json["nodes"].clone();
    assert_eq!(nodes("b1 node/a2 b1 -l 'kubernetes.io/hostname in (a1, a2),pool'"), json!(["b1", "a2", "a1"]));
    assert_eq!(nodes("-l 'topology.kubernetes.io/zone!=a,!gpu'"), json!(["b1"]));
    for (words, error) in [
        ("drain b11", "did you mean b1?"),
        ("outage -l pool=genral", "did you mean pool=general?"),
        ("shrink -l zone=b", "did you mean topology.kubernetes.io/zone=b?"),
        ("drain -l 'pool in general'", "is not a label selector"),
        ("drain -l ''", "is not a label selector"),
        ("drain", "required"),
    ] {
        scanned.command(&format!("simulate {words}")).finish().fails_with(error);
    }
    let printed = scanned.command("simulate drain a1").finish().ok().stdout;
    assert!(printed.starts_with("Draining `a1` affects 1 workload") && printed.contains("Deployment/web"), "{printed}");
}
