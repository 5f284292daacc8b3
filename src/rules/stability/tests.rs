use std::sync::Arc;

use chrono::TimeDelta;

use super::*;
use crate::{
    analysis::{
        sizing::{self, Evidence, OomKill},
        stability::eviction::{self, IMPORTANT_ANNOTATION},
    },
    fixtures::{self, amounts, container},
    model::{incident::*, *},
};

fn hours_ago(hours: i64) -> Time {
    Time::default() + TimeDelta::days(20_000) - TimeDelta::hours(hours)
}

#[derive(Default)]
struct Scene {
    snapshot: Snapshot,
    recent: Recent,
    settings: Settings,
}

impl Scene {
    fn new() -> Self {
        let mut scene = Self::default();
        scene.snapshot.header.taken_at = hours_ago(0);
        scene.snapshot.nodes.push(Node { name: "n1".into(), allocatable: amounts("memory=1000Mi"), ..Node::default() });
        scene.snapshot.priority_classes.push(PriorityClass { name: "high".into(), value: 1000, ..Default::default() });
        scene
    }

    fn pod(mut self, name: &str, priority: i32, request: &str, limit: &str, used: Option<i64>) -> Self {
        let mut spec = fixtures::spec([container("app", Role::Regular, request, limit)]);
        (spec.priority, spec.priority_class) = (Some(priority), (priority != 0).then(|| "high".to_owned()));
        let mut pod = Pod { node: Some("n1".into()), ..fixtures::pod(name, spec) };
        pod.status.phase = Phase::Running;
        self.snapshot.pods.push(pod);
        self.snapshot.usage.extend(used.map(|used| PodUsage {
            namespace: "shop".into(),
            pod: name.into(),
            time: hours_ago(0),
            containers: vec![ContainerUsage { name: "app".into(), cpu: None, memory: Some(Bytes::mebibytes(used)) }],
        }));
        self
    }

    /// Changes the pod that was added last.
    fn with(mut self, change: impl FnOnce(&mut PodTemplate)) -> Self {
        change(Arc::make_mut(&mut self.snapshot.pods.last_mut().unwrap().template));
        self
    }

    fn marked(self, value: &str) -> Self {
        self.with(|template| template.annotations = fixtures::labels(&format!("{IMPORTANT_ANNOTATION}={value}")))
    }

    /// Incidents of `web`, when it requested 32Mi under a limit of 64Mi at priority 0.
    fn past(mut self, cause: Cause, count: u64, hours: i64) -> Self {
        self.recent.by_workload.entry(WorkloadRef::new("shop", kind::POD, "web")).or_default().push(Series {
            cause,
            container: Some("app".into()),
            count,
            first: hours_ago(hours),
            last: hours_ago(hours),
            memory_request: Some(Bytes::mebibytes(32)),
            memory_limit: Some(Bytes::mebibytes(64)),
            priority: Some(0),
        });
        self.recent.by_node.entry("n1".into()).or_default().add(cause, count);
        self
    }

    fn evidence(&self, pod: &str) -> Evidence {
        let mut evidence = Evidence::default();
        let usage = self.snapshot.usage.iter().find(|usage| usage.pod == pod);
        evidence.usage.memory_peak = usage.and_then(|usage| usage.containers[0].memory);
        let mut past = self.recent.by_workload.get(&WorkloadRef::new("shop", kind::POD, pod)).into_iter().flatten();
        let kill = past.find(|series| series.cause == Cause::OomKilled);
        Evidence { oom_kill: kill.map(|kill| OomKill { last: kill.last, limit: kill.memory_limit }), ..evidence }
    }

    fn evaluation(&self) -> Evaluation {
        let (cluster, mut evaluation) = (Cluster::new(&self.snapshot), Evaluation::default());
        let size = |workload| {
            Sizing::of(&cluster, workload, &sizing::Settings::default(), |_, _| self.evidence(&workload.id.name))
        };
        let sizings: Vec<_> = cluster.workloads.iter().map(size).collect();
        evaluate(&cluster, &eviction::queues(&cluster), &self.recent, &sizings, &self.settings, &mut evaluation);
        evaluation
    }

    fn finding(&self, rule: &str) -> Option<Finding> {
        let mut findings = self.evaluation().findings.into_iter().filter(|finding| finding.rule == rule);
        let first = findings.next();
        assert_eq!(findings.next(), None);
        first
    }
}

fn web() -> Scene {
    Scene::new().pod("web", 0, "memory=32Mi", "memory=64Mi", None)
}

#[test]
fn repeated_oom_counts_labelled_kills_and_advises_the_limit() {
    let finding =
        web().past(Cause::OomKilled, 4, 2).past(Cause::UnobservedRestart, 9, 2).finding("repeated-oom").unwrap();
    assert!(finding.message.contains("at least 4 times in 7 days at its limit of 64Mi"), "{}", finding.message);
    assert!(
        finding.fix.starts_with("Raise its memory limit from 64Mi to 176Mi, and its request to 136Mi."),
        "{}",
        finding.fix
    );
    assert_eq!(finding.detail.evidence[0], "It also had 9 restarts of unknown cause, not counted here.");
    assert_eq!((finding.severity, finding.container.as_deref()), (Severity::Critical, Some("app")));
    assert_eq!(web().past(Cause::OomKilled, 4, 50).finding("repeated-oom").unwrap().severity, Severity::Warning);
    assert_eq!(web().past(Cause::OomKilled, 1, 2).past(Cause::KilledUnknown, 9, 2).finding("repeated-oom"), None);
}

#[test]
fn repeated_oom_ends_with_a_higher_limit_but_not_a_higher_request() {
    let after = |request, limit| {
        Scene::new().pod("web", 0, request, limit, None).past(Cause::OomKilled, 4, 2).finding("repeated-oom")
    };
    assert_eq!(after("memory=32Mi", "memory=128Mi"), None);
    assert!(after("memory=64Mi", "memory=64Mi").is_some());
}

#[test]
fn one_seen_kill_is_enough_in_a_crash_loop() {
    let mut scene = web().past(Cause::OomKilled, 1, 0);
    scene.snapshot.pods[0].status.containers = vec![ContainerStatus {
        name: "app".into(),
        restart_count: 40,
        state: ContainerState::Waiting("CrashLoopBackOff".into()),
        previous: Some(Box::new(Termination { reason: "OOMKilled".into(), ..Termination::default() })),
        ..ContainerStatus::default()
    }];
    assert!(scene.finding("repeated-oom").unwrap().message.ends_with("crash loop after 40 restarts."));

    for (started, ended, is_loop) in [(3, 2, true), (300, 2, false), (31, 30, false)] {
        let [started, finished] = [started, ended].map(|minutes| Some(hours_ago(0) - TimeDelta::minutes(minutes)));
        let status = &mut scene.snapshot.pods[0].status.containers[0];
        status.state = ContainerState::Running(finished);
        status.previous =
            Some(Box::new(Termination { reason: "OOMKilled".into(), started, finished, ..Termination::default() }));
        assert_eq!(scene.finding("repeated-oom").is_some(), is_loop, "{started:?}");
    }
}

#[test]
fn repeated_eviction_leaves_out_what_is_routine_or_cured() {
    let rule = "repeated-eviction";
    let finding = web().past(Cause::EvictedMemory, 2, 1).past(Cause::EvictedApi, 9, 1).finding(rule).unwrap();
    assert!(finding.message.contains("at least 2 times in 7 days (2 under memory pressure)"), "{}", finding.message);
    assert!(finding.fix.contains("memory request above 32Mi") && finding.fix.contains("`high`"), "{}", finding.fix);
    let measured = Scene::new().pod("web", 0, "memory=32Mi", "", Some(100)).past(Cause::EvictedMemory, 2, 1);
    assert!(
        measured.finding(rule).unwrap().fix.starts_with("Raise the memory request of container `app` to 192Mi, or")
    );
    for cause in [Cause::EvictedApi, Cause::Rejected, Cause::NodeShutdown, Cause::EvictedTaint] {
        assert_eq!(web().past(cause, 9, 1).finding(rule), None, "{cause}");
    }
    assert!(web().past(Cause::EvictedTaint, 1, 1).past(Cause::EvictedTaint, 1, 30).finding(rule).is_some());
    let after = |priority, request, limit| {
        Scene::new().pod("web", priority, request, limit, None).past(Cause::EvictedMemory, 2, 1)
    };
    assert_eq!(after(0, "memory=48Mi", "memory=64Mi").finding(rule), None);
    assert_eq!(after(1000, "memory=32Mi", "memory=64Mi").finding(rule), None);
    assert!(after(0, "memory=32Mi", "memory=1Gi").finding(rule).is_some());
    assert_eq!(Scene::new().pod("web", -1, "", "", None).past(Cause::Preempted, 9, 1).finding(rule), None);
}

#[test]
fn a_node_is_under_pressure_when_it_keeps_evicting_or_is_nearly_full() {
    let rule = "node-under-pressure";
    let using = |used| Scene::new().pod("web", 0, "memory=100Mi", "", Some(used));
    assert_eq!(using(899).past(Cause::EvictedMemory, 2, 1).past(Cause::EvictedStorageLimit, 9, 1).finding(rule), None);
    let full = using(900).finding(rule).unwrap();
    assert_eq!(full.message, "The node has 900Mi of its 1000Mi allocatable memory in use.");
    assert!(full.fix.ends_with("theirs: `shop/web`."), "{}", full.fix);
    assert_eq!(full.detail.evidence[0], "`shop/web` exceeds its memory request by 800Mi.");
    assert_eq!(using(900).past(Cause::EvictedMemory, 3, 1).finding(rule).unwrap().severity, Severity::Critical);
    assert!(using(1).past(Cause::EvictedDisk, 3, 1).finding(rule).unwrap().fix.starts_with("Find what fills its disk"));
}

#[test]
fn a_full_node_is_not_cleared_by_a_scan_without_usage() {
    let mut scene = web();
    assert_eq!(scene.evaluation().undecided, []);
    scene.recent.nearly_full_nodes.insert("n1".into());
    assert_eq!(scene.evaluation().undecided, [("node-under-pressure", WorkloadRef::new("", kind::NODE, "n1"))]);
}

#[test]
fn eviction_risk_needs_an_excess_and_a_lesser_pod_behind() {
    let rule = "eviction-risk";
    let beside = |batch_used, priority, used| {
        Scene::new().pod("batch", 0, "memory=64Mi", "", Some(batch_used)).pod(
            "pay",
            priority,
            "memory=64Mi",
            "memory=110Mi",
            Some(used),
        )
    };
    let finding = beside(10, 1000, 100).finding(rule).unwrap();
    assert!(finding.message.ends_with("before 1 less important pod."), "{}", finding.message);
    assert_eq!(finding.detail.evidence, ["One of those is `shop/batch`."]);
    assert!(finding.fix.starts_with("Raise the memory request of container `app` to 192Mi."), "{}", finding.fix);
    assert_eq!(beside(10, 1000, 64).finding(rule), None);
    assert_eq!(beside(65, 1000, 100).finding(rule), None);
    assert_eq!(beside(10, 0, 100).finding(rule), None);
    assert_eq!(beside(10, 1000, 100).marked("false").finding(rule), None);
    assert_eq!(beside(10, eviction::CRITICAL_PRIORITY, 100).finding(rule), None);
    assert!(beside(65, 0, 100).marked("true").finding(rule).is_some());

    let mut all_high = beside(10, 1000, 100);
    all_high.snapshot.priority_classes[0].global_default = true;
    assert_eq!(all_high.finding(rule), None);
}

#[test]
fn unprotected_means_best_effort_or_marked_without_a_class() {
    let rule = "unprotected-workload";
    let pay = |priority, request| Scene::new().pod("pay", priority, request, "", None);
    assert!(pay(1000, "").finding(rule).unwrap().message.contains("BestEffort"));
    assert_eq!(pay(1000, "memory=1Mi").marked("true").finding(rule), None);
    assert_eq!(pay(0, "").finding(rule), None);
    let node_critical = |template: &mut PodTemplate| template.spec.priority_class = Some("system-node-critical".into());
    assert_eq!(pay(2_000_001_000, "").with(node_critical).finding(rule), None);

    let mut by_config = pay(0, "memory=1Mi");
    by_config.settings.important.push("shop/pay".into());
    assert_eq!(
        by_config.finding(rule).unwrap().fix,
        "To protect it, give it a PriorityClass above 0, such as `high` (1000)."
    );
}
