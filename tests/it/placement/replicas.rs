//! Room for all replicas, and for the next rollout.

use podledger::model::Severity::*;

use super::scene::{HOST_PORT, Scene, apart, requesting};

const ONE_MAY_STOP: &str = "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}";

pub fn spread(more: &str) -> String {
    format!(
        "topologySpreadConstraints: [{{maxSkew: 1, topologyKey: ZONE, whenUnsatisfiable: DoNotSchedule, \
         labelSelector: {{matchLabels: {{app: web}}}}, {more}}}]"
    )
}

#[test]
fn too_many_replicas_are_one_finding_and_not_also_a_blocked_pod() {
    let scene = Scene::new().deployment("web", 3, &apart("web", "ZONE")).running("a1 b1").pending(60);
    scene.finds("too-few-domains", Critical, &["room for 2 replicas", "it asks for 3", "`a` and `b`", "`shop/web-a1`"]);
    Scene::new().deployment("web", 4, HOST_PORT).finds("too-few-domains", Critical, &["host port 80/TCP"]);
    Scene::new().workload("Job", "web", &apart("web", "ZONE")).with("spec: {parallelism: 9}").is_quiet();
}

#[test]
fn an_hpa_maximum_counts() {
    let hpa = "apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web, namespace: shop}, \
               spec: {maxReplicas: 10, scaleTargetRef: {kind: Deployment, name: web}}";
    let scene = Scene::new().deployment("web", 2, &apart("web", "HOST")).running("a1 a2").object(hpa);
    scene.finds("too-few-domains", Warning, &["may ask for 10", "`maxReplicas` to 3"]);
}

#[test]
fn a_node_without_the_key_lifts_the_limit() {
    Scene::new().node("bare", "").deployment("web", 9, &apart("web", "ZONE")).is_quiet();
}

#[test]
fn a_full_set_of_domains_deadlocks_the_next_rollout() {
    let web = Scene::new().deployment("web", 3, &apart("web", "HOST"));
    let finding =
        web.clone().running("a1 a2 b1").finds("rollout-deadlock", Warning, &["Set `maxUnavailable: 1`. Checked"]);
    assert!(finding.detail.snippets[1].text.starts_with("kubectl -n shop patch deployment/web -p '{"));
    web.clone().running("a1 a2 b1").revision("new").pending(60).finds("rollout-deadlock", Critical, &["is stuck"]);
    web.clone().with(ONE_MAY_STOP).running("a1 a2 b1").is_quiet();
    web.clone().with(ONE_MAY_STOP).running("a1 a2 b1").revision("new").pending(1).is_quiet();
    web.node("b2", "ZONE: b").running("a1 a2 b1").is_quiet();
}

#[test]
fn its_own_size_deadlocks_a_rollout_and_a_crowd_of_others_does_not() {
    let on_a2 = |cpu| format!("nodeSelector: {{disk: hdd}}, {}", requesting(&format!("cpu: {cpu}")));
    Scene::new().deployment("web", 1, &on_a2(3)).running("a2").finds(
        "rollout-deadlock",
        Warning,
        &["3 cpu free", "short outage"],
    );
    let crowded = Scene::new().workload("StatefulSet", "db", &on_a2(3)).running("a2");
    crowded.deployment("web", 1, &on_a2(1)).running("a2").is_quiet();
}

#[test]
fn a_single_pod_claim_and_a_surging_daemon_set_deadlock_too() {
    let scene = Scene::new().claim("data", "").with("spec: {accessModes: [ReadWriteOncePod]}");
    let mounts = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]";
    scene.deployment("web", 1, mounts).running("a1").finds("rollout-deadlock", Warning, &["ReadWriteOncePod"]);
    let agent = Scene::new().workload("DaemonSet", "agent", HOST_PORT);
    agent.clone().running("a1 a2 b1").is_quiet();
    let surging = agent.with("spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}");
    surging.running("a1 a2 b1").finds("rollout-deadlock", Warning, &["`maxSurge: 0`"]);
}

#[test]
fn a_tainted_zone_holds_the_spread_down() {
    let phrases = ["0 in `c`", "Set `nodeTaintsPolicy: Honor`"];
    Scene::new().deployment("web", 3, &spread("")).running("a1 b1").pending(1).finds(
        "spread-blocked",
        Critical,
        &phrases,
    );
    Scene::new().deployment("web", 4, &spread("")).running("a1 a2 b1").finds(
        "spread-blocked",
        Warning,
        &["allows 2 replicas", "`c`"],
    );
    Scene::new().deployment("web", 2, &spread("")).running("a1 b1").finds(
        "rollout-deadlock",
        Warning,
        &["topology spread"],
    );
    Scene::new().deployment("web", 9, &spread("nodeTaintsPolicy: Honor")).is_quiet();
    let too_few = spread("nodeTaintsPolicy: Honor, minDomains: 3");
    Scene::new().deployment("web", 3, &too_few).running("a1 b1").pending(1).finds(
        "spread-blocked",
        Critical,
        &["Set `minDomains: 1`"],
    );
}
