//! Pods that the API server refuses, or would.

use super::*;

fn quota(hard: Value, used: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"namespace": "shop", "name": "team"},
        "spec": {"hard": hard}, "status": {"hard": hard, "used": used}})
}

fn limit_range(limits: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"namespace": "shop", "name": "bounds"}, "spec": {"limits": [limits]}})
}

fn healthy(deployment: Value, other: Value) -> Vec<Value> {
    let replicas = deployment["spec"]["replicas"].as_u64().unwrap() as usize;
    (0..replicas).map(|number| pod("Deployment", number, 900)).chain([deployment, other]).collect()
}

/// `severity rule name` of the availability findings of `check`, against a scan of `cluster`.
async fn check(cluster: &[Value], manifests: &[Value]) -> Vec<String> {
    let ledger = Ledger::new().await;
    scan(&ledger, 0, cluster).await;
    let manifests: Vec<_> = manifests.iter().map(|object| with(object.clone(), json!({"status": null}))).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": manifests}).to_string();
    let output =
        podledger(["check", "-", "--format", "json", "--db"]).arg(ledger.path()).finish_with_input(list.as_bytes());
    let mut rows = output.json()["rows"].as_array().unwrap().clone();
    rows.retain(|row| text(row, "rule").starts_with("quota-") || row["rule"] == "resources-refused");
    summary(&rows)
}

#[tokio::test]
async fn each_refusal_has_its_remedy() {
    let cases = [
        (
            "StatefulSet",
            "error looking up service account shop/web: serviceaccount \"web\" not found",
            "creation-refused",
            "Create that service account",
        ),
        (
            "DaemonSet",
            "violates PodSecurity \"restricted:latest\": runAsNonRoot != true",
            "creation-refused",
            "securityContext",
        ),
        (
            "Job",
            "failed calling webhook \"policy.example.com\": connection refused",
            "creation-refused",
            "webhook's service",
        ),
        (
            "StatefulSet",
            "failed quota: team: must specify limits.cpu for: app",
            "quota-exceeded",
            "LimitRange with defaults",
        ),
        ("StatefulSet", "maximum memory usage per Container is 64Mi, but limit is 128Mi", "resources-refused", "64Mi"),
    ];
    for (kind, message, rule, words) in cases {
        let controller = controller(kind, 1);
        let refusal =
            event(&controller, "FailedCreate", &format!("Error creating: pods \"web-0\" is forbidden: {message}"));
        expect(&[controller, refusal], &format!("critical {rule}"), &[words]).await;
    }
    let set = controller("StatefulSet", 1);
    let refusal = with(event(&set, "FailedCreate", "exceeded quota: team"), json!({"lastTimestamp": ago(20)}));
    expect_none("a pod was created since", &[set, refusal, unready(pod("StatefulSet", 0, 2), 2, running(2))]).await;
}

#[tokio::test]
async fn a_quota_without_room_for_the_surge_pod_is_told_beforehand() {
    let memory = |hard: &str, used: &str| quota(json!({"requests.memory": hard}), json!({"requests.memory": used}));
    let deployment = |replicas| controller("Deployment", replicas);
    expect(
        &healthy(deployment(2), memory("300Mi", "256Mi")),
        "warning quota-blocks-rollout",
        &["384Mi", "maxSurge: 0"],
    )
    .await;
    expect(&healthy(deployment(1), memory("200Mi", "128Mi")), "warning quota-blocks-rollout", &["from 200Mi to 256Mi"])
        .await;
    expect_none("it just fits", &healthy(deployment(2), memory("384Mi", "256Mi"))).await;
    expect_none("one of four may go first", &healthy(deployment(4), memory("512Mi", "512Mi"))).await;
    let recreated = with(deployment(2), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    expect_none("no surge", &healthy(recreated, memory("256Mi", "256Mi"))).await;
    let scoped = with(memory("256Mi", "256Mi"), json!({"spec": {"scopes": ["Terminating"]}}));
    expect_none("out of its scope", &healthy(deployment(2), scoped)).await;
}

#[tokio::test]
async fn a_limit_range_that_came_after_the_pods_is_told_beforehand() {
    let deployment = || controller("Deployment", 1);
    let minimum = || limit_range(json!({"type": "Container", "min": {"memory": "256Mi"}}));
    expect(
        &healthy(deployment(), minimum()),
        "warning resources-refused",
        &["will refuse its next pod", "at least 256Mi"],
    )
    .await;
    let of_pod = limit_range(json!({"type": "Pod", "max": {"cpu": "1"}}));
    expect(&healthy(deployment(), of_pod), "warning resources-refused", &["has no cpu limit"]).await;
    let mut resized = healthy(deployment(), minimum());
    resized[0]["spec"]["containers"][0] = container("app", "512Mi");
    expect_none("a webhook raises what the template asks for", &resized).await;
}

#[tokio::test]
async fn check_counts_what_the_manifests_add_to_a_quota() {
    let cluster = healthy(controller("Deployment", 2), quota(json!({"pods": "6"}), json!({"pods": "2"})));
    let named = |name: &str, replicas| with(controller("StatefulSet", replicas), json!({"metadata": {"name": name}}));
    assert_eq!(check(&cluster, &[controller("Deployment", 6)]).await, [""; 0]);
    assert_eq!(check(&cluster, &[controller("Deployment", 7)]).await, ["critical quota-exceeded web"]);
    assert_eq!(
        check(&cluster, &[named("a", 2), named("b", 3)]).await,
        ["critical quota-exceeded a", "critical quota-exceeded b"]
    );
    assert_eq!(
        check(&cluster, &[named("a", 4), controller("Deployment", 2)]).await,
        ["warning quota-blocks-rollout web"]
    );
    assert_eq!(check(&cluster, &[controller("Deployment", 7), quota(json!({"pods": "7"}), json!({}))]).await, [""; 0]);
    let on_cpu_limits = quota(json!({"limits.cpu": "10"}), json!({}));
    // The running Deployment has no CPU limit either, so the new quota would refuse its next pod too.
    assert_eq!(
        check(&cluster, &[named("a", 1), on_cpu_limits]).await,
        ["critical quota-exceeded a", "critical quota-exceeded web"]
    );
}

#[test]
fn check_fails_the_cases_that_the_api_server_would_refuse() {
    for file in ["limitrange/default.yaml", "limitrange/min.yaml", "request-above-limit/new.yaml"] {
        let output = podledger(["check"]).arg(data(&format!("cases/{file}"))).finish();
        assert!(output.code == Some(1) && output.stdout.contains("critical: resources-refused"), "{output:?}");
    }
}
