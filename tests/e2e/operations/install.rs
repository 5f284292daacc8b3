//! The chart and the manifests on a real control plane, in namespaces that enforce `restricted`.

use std::fs;

use super::{kubelet::Kubelet, *};
use crate::control_plane::ControlPlane;

const SCANNER: &str = "--as=system:serviceaccount:ledger:podledger-scanner";

/// The add-ons' APIs are served as custom resources, so that the real authoriser judges those rules too.
fn cluster() -> ControlPlane {
    let plane = ControlPlane::start(&["controllers"]);
    for (group, version, kind, plural, scope) in [
        ("metrics.k8s.io", "v1beta1", "PodMetrics", "pods", "Namespaced"),
        ("autoscaling.k8s.io", "v1", "VerticalPodAutoscaler", "verticalpodautoscalers", "Namespaced"),
        ("karpenter.sh", "v1", "NodePool", "nodepools", "Cluster"),
        ("monitoring.coreos.com", "v1", "ServiceMonitor", "servicemonitors", "Namespaced"),
        ("monitoring.coreos.com", "v1", "PrometheusRule", "prometheusrules", "Namespaced"),
    ] {
        let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
        plane.apply(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved"}},
            "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}]}}));
    }
    plane.kubectl(&["wait", "--for=condition=Established", "crd", "--all", "--timeout=4m"]).finish().ok();
    for name in ["ledger", "edge"] {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        plane.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}));
    }
    plane.kubectl(&["create", "namespace", "shop"]).finish().ok();
    plane.kubectl(&["run", "cart", "--image=cart", "-n", "shop"]).finish().ok();
    let careless = plane.kubectl(&["run", "cart", "--image=cart", "-n", "ledger"]).finish();
    assert!(careless.stderr.contains("violates PodSecurity"), "{careless:?}");
    plane
}

/// Returns the notes.
fn install(plane: &ControlPlane, namespace: &str, values: &Value) -> String {
    install_chart(plane, &chart(), namespace, values)
}

fn install_chart(plane: &ControlPlane, chart: &std::path::Path, namespace: &str, values: &Value) -> String {
    let mut helm = isolated("helm");
    helm.env("KUBECONFIG", plane.kubeconfig()).args(["upgrade", "--install", "podledger"]).arg(chart);
    helm.args(["--namespace", namespace, "--values", "-"]).finish_with_input(values.to_string().as_bytes()).ok().stdout
}

/// Runs a line of the notes or the docs, as a user would paste it.
fn paste(plane: &ControlPlane, script: &str) -> String {
    let mut shell = isolated("sh");
    shell
        .env("KUBECONFIG", plane.kubeconfig())
        .current_dir(repository())
        .args(["-ec", script])
        .finish()
        .ok()
        .stdout
        .trim()
        .to_owned()
}

fn line_with<'a>(text: &'a str, words: &str) -> &'a str {
    text.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("no {words} in {text}"))
}

async fn report(server: &Served, password: &str, name: &str) -> Value {
    server.get(&format!("/api/v1/{name}")).basic_auth("", Some(password)).reply().await.ok().json()
}

fn namespaces(report: &Value) -> Vec<&str> {
    let mut names: Vec<_> = items(&report["rows"]).iter().map(|row| string(&row["namespace"])).collect();
    names.sort();
    names
}

fn assert_reads_only(plane: &ControlPlane) {
    let may =
        |what: &str| plane.kubectl(&["auth", "can-i", SCANNER, "-n", "ledger"]).args(what.split(' ')).finish().stdout;
    assert_eq!(may("list nodes").trim(), "yes");
    for verb in ["get", "list", "watch"] {
        for resource in
            ["secrets", "configmaps", "nodes --subresource=proxy", "pods --subresource=exec", "pods --subresource=log"]
        {
            assert_eq!(may(&format!("{verb} {resource}")).trim(), "no", "{verb} {resource}");
        }
    }
    let rights =
        plane.kubectl(&["auth", "can-i", "--list", "--no-headers", SCANNER, "-n", "ledger"]).finish().ok().stdout;
    // Every account may ask who it is, and read discovery.
    for right in rights.lines().filter(|line| !line.starts_with([' ']) && !line.starts_with("selfsubject")) {
        assert!(["[list]", "[list watch]"].iter().any(|verbs| right.trim_end().ends_with(verbs)), "{right}");
    }
}

#[tokio::test]
async fn one_helm_command_gives_a_report() {
    let plane = cluster();
    let (kubelet, notes) = (Kubelet::new(&plane), install(&plane, "ledger", &json!({})));
    let [server_pod, first_scan, watcher] = ["server", "scanner", "watcher"].map(|part| kubelet.pod("ledger", part));
    assert!(notes.contains("port-forward service/podledger 8080:80"), "{notes}");
    let password = paste(&plane, line_with(&notes, "{.data.password}"));
    assert_reads_only(&plane);

    let mut server = kubelet.serve(&server_pod);
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        server.get(string(&server_pod["spec"]["containers"][0][probe]["httpGet"]["path"])).reply().await.ok();
    }
    kubelet.run(&first_scan).finish().ok();
    plane.kubectl(&["create", "job", "now", "--from=cronjob/podledger-scanner", "-n", "ledger"]).finish().ok();
    let scheduled = wait_for("the CronJob's pod", || {
        items(&plane.get(&["pods", "-n", "ledger", "-l", "job-name=now"])["items"]).first().cloned()
    });
    kubelet.run(&scheduled).finish().ok();
    assert_eq!(server.get("/api/v1/qos").reply().await.status, 401);
    let qos = report(&server, &password, "qos").await;
    assert_eq!(namespaces(&qos), ["ledger", "shop"]);
    assert_eq!(qos["coverage"]["complete"], true, "{}", qos["coverage"]);
    let page = server.get("/qos").basic_auth("", Some(&password)).reply().await.ok();
    assert!(page.text("main table").contains("shop"));

    for pod in [&watcher, &server_pod] {
        let doctor = kubelet.exec(pod, &["doctor"]).finish().ok().stdout;
        assert!(doctor.contains("0 failures, 0 warnings"), "{doctor}");
    }
    let watch = kubelet.run(&watcher).start();
    let now = podledger::clock::now().format("%FT%TZ").to_string();
    let killed = json!({"status": {"containerStatuses": [{"name": "cart", "image": "cart", "imageID": "", "ready": false, "restartCount": 1,
        "lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137, "finishedAt": now, "containerID": "a://1"}}}]}});
    plane
        .kubectl(&["patch", "pod", "cart", "-n", "shop", "--subresource=status", "-p", &killed.to_string()])
        .finish()
        .ok();
    wait_for("the kill", || {
        kubelet.exec(&server_pod, &["report", "incidents"]).finish().ok().stdout.contains("cart").then_some(())
    });
    assert_eq!(watch.terminate(), Some(0));

    // The documented way back from a backup, after a scan that it does not hold.
    let backup = kubelet.exec(&server_pod, &["backup", "-"]).output().unwrap();
    plane.kubectl(&["run", "later", "--image=later", "-n", "default"]).finish().ok();
    kubelet.run(&scheduled).finish().ok();
    assert_eq!(namespaces(&report(&server, &password, "qos").await), ["default", "ledger", "shop"]);
    install(&plane, "ledger", &json!({"restore": true}));
    assert_eq!(plane.get(&["deployment", "podledger", "-n", "ledger"])["spec"]["replicas"], 0);
    assert_eq!(server.take_process().terminate(), Some(0));
    kubelet.run(&kubelet.pod("ledger", "restore")).finish_with_input(&backup.stdout).ok();

    // An upgrade that changes the scanner must replace its Job, and keep the password.
    install(&plane, "ledger", &json!({"image": {"tag": "next"}}));
    let server = kubelet.serve(&server_pod);
    assert_eq!(namespaces(&report(&server, &password, "qos").await), ["ledger", "shop"]);
}

#[tokio::test]
async fn a_namespace_scoped_scanner_reports_to_another_clusters_server_over_tls() {
    let plane = cluster();
    let kubelet = Kubelet::new(&plane);
    let notes = install(&plane, "ledger", &json!({"otherClusters": ["eu.edge"], "basePath": "/ledger"}));
    let [password, token] = ["{.data.password}", "{.data.push-token-"].map(|key| paste(&plane, line_with(&notes, key)));
    let server = kubelet.serve(&kubelet.pod("ledger", "server"));
    kubelet.run(&kubelet.pod("ledger", "scanner")).finish().ok();

    // It stands for an Ingress, with the API server's certificate as one from a private CA.
    let [certificate, key] = ["crt", "key"]
        .map(|part| fs::read_to_string(plane.folder.path().join(format!("certs/apiserver.{part}"))).unwrap());
    let relay = "const [, options, port] = process.argv; const server = tls.createServer(JSON.parse(options), \
        (outer) => stream.pipeline(outer, net.connect(port, '127.0.0.1'), outer, () => {})); \
        server.listen(0, '127.0.0.1', () => console.log(`${server.address().port}`))";
    let options = json!({"cert": certificate, "key": key}).to_string();
    let (_relay, port) = node(&["-e", relay, &options, server.address().rsplit(':').next().unwrap()]);
    let url = format!("https://127.0.0.1:{port}/ledger");
    install(
        &plane,
        "edge",
        &json!({"cluster": "eu.edge", "push": {"url": url, "token": token}, "caCertificates": certificate,
        "scope": {"namespaces": ["shop"]}}),
    );

    assert_eq!(items(&plane.get(&["services,pvc", "-n", "edge"])["items"]).len(), 0);
    assert_eq!(items(&plane.get(&["clusterroles", "-l", "app.kubernetes.io/name=podledger"])["items"]).len(), 1);
    let scanner = kubelet.pod("edge", "scanner");
    kubelet.run(&scanner).env_remove("SSL_CERT_DIR").finish().fails_with("certificate is not trusted");
    kubelet.run(&scanner).finish().ok();
    let qos = report(&server, &password, "qos?cluster=eu.edge").await;
    assert_eq!(namespaces(&qos), ["shop"]);
    let mut gaps: Vec<_> = items(&qos["coverage"]["gaps"]).iter().map(|gap| string(&gap["input"])).collect();
    gaps.sort();
    assert_eq!(
        gaps,
        [
            "namespaces",
            "nodepools",
            "nodes",
            "persistentvolumes",
            "priorityclasses",
            "runtimeclasses",
            "storageclasses"
        ]
    );
    assert!(server.get("/").basic_auth("", Some(&password)).reply().await.ok().text("#clusters").contains("eu.edge"));

    let doctor = kubelet.exec(&scanner, &["doctor"]).finish().ok().stdout;
    assert!(doctor.contains("0 failures, 7 warnings") && doctor.contains("resources: [nodes]"), "{doctor}");
    let beyond = kubelet.exec(&scanner, &["doctor", "-n", "shop,default"]).finish();
    assert!(
        beyond.code == Some(2) && line_with(&beyond.stdout, " pods ").contains("forbidden in default"),
        "{beyond:?}"
    );
}

#[tokio::test]
async fn the_plain_manifests_work_as_the_docs_say_and_every_option_is_admitted() {
    let plane = cluster();
    let kubelet = Kubelet::new(&plane);
    let docs = fs::read_to_string(repository().join("docs/install.md")).unwrap();
    paste(&plane, docs.split("```sh").find(|block| block.contains("apply -k")).unwrap().split("```").next().unwrap());
    let server = kubelet.serve(&kubelet.pod("podledger", "server"));
    kubelet.run(&kubelet.pod("podledger", "scanner")).finish().ok();
    let password = kubelet.secret("podledger", "podledger", "password").unwrap();
    assert_eq!(namespaces(&report(&server, &password, "qos").await), ["podledger", "shop"]);
    paste(&plane, "kubectl apply -f deploy/manifests/restore.yaml");

    install(&plane, "ledger", &everything());
    for component in ["server", "scanner", "watcher"] {
        assert_eq!(kubelet.pod("ledger", component)["metadata"]["labels"]["team"], "ops");
    }
    let extras = plane.get(&["ingress,networkpolicy,servicemonitor,prometheusrule", "-n", "ledger"]);
    assert_eq!(items(&extras["items"]).len(), 4);
}

#[tokio::test]
async fn the_first_release_is_upgraded_with_its_database_and_its_scanners_go_on() {
    let (plane, old) = (cluster(), data("releases/0.1.0"));
    let kubelet = Kubelet::new(&plane);
    let notes = install_chart(&plane, &old.join("chart.tar.gz"), "ledger", &json!({"otherClusters": ["edge"]}));
    let [password, token] = ["{.data.password}", "{.data.push-token-"].map(|key| paste(&plane, line_with(&notes, key)));
    let may_list_budgets =
        || plane.kubectl(&["auth", "can-i", SCANNER, "list", "poddisruptionbudgets", "-A"]).finish().code == Some(0);
    assert!(!may_list_budgets());
    let unpacked = |name: &str| Command::new("gzip").arg("-dc").arg(old.join(name)).output().unwrap().stdout;
    kubelet.put_on_claim("ledger", "podledger", "podledger.db", &unpacked("database.sqlite.gz"));

    // As docs/upgrading.md has it, and with the chart that a release publishes.
    let packaged = super::release::build(&["chart"]);
    let version = env!("CARGO_PKG_VERSION");
    let mut helm = isolated("helm");
    helm.env("KUBECONFIG", plane.kubeconfig())
        .args(["upgrade", "podledger"])
        .arg(packaged.path().join(format!("podledger-{version}.tgz")));
    helm.args(["--namespace", "ledger", "--reset-then-reuse-values"]).finish().ok();
    let upgraded = |component: &str| {
        wait_for("an upgraded pod", || {
            let pods = plane.get(&["pods", "-n", "ledger", "-l", &format!("app.kubernetes.io/component={component}")]);
            items(&pods["items"])
                .iter()
                .find(|pod| pod["spec"]["containers"][0]["image"] == format!("images.example.com/podledger:{version}"))
                .cloned()
        })
    };
    let server = kubelet.serve(&upgraded("server"));
    let released: Value = serde_json::from_slice(&unpacked("reports.json.gz")).unwrap();
    for (name, id) in [("findings", "key"), ("incidents", "id")] {
        let address = format!("{name}?cluster=node&since=90d");
        let ids = |report: &Value| {
            items(&report["rows"]).iter().map(|row| row[id].to_string()).collect::<std::collections::BTreeSet<_>>()
        };
        let expected = ids(&released[format!("/api/v1/{address}")]);
        assert!(!expected.is_empty() && ids(&report(&server, &password, &address).await) == expected, "{name}");
    }

    let push = fs::read(old.join("pushes/scan.jsonl.gz")).unwrap();
    assert_eq!(
        server.post("/push/v1/snapshots").bearer_auth(&token).body(push).reply().await.ok().json()["cluster"],
        "edge"
    );
    assert_eq!(report(&server, &password, "qos?cluster=edge").await["coverage"]["complete"], false);
    assert!(may_list_budgets());
    kubelet.run(&upgraded("scanner")).finish().ok();
    assert_eq!(report(&server, &password, "qos?cluster=default").await["coverage"]["complete"], true);
}
