//! Workloads, their revisions, pods, nodes and QoS sums.

use std::collections::HashMap;

use super::context::Context;
use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        ownership, qos, requests,
    },
    model::{Container, Input, Origin, Pod, Severity, Time, WorkloadRef},
    store::{
        self, Db, Result, nodes, pods,
        qos::{Group, Share, Tally},
        revisions,
        sql::hash_of,
        sums, trends,
        workloads::{self, Known, State},
    },
};

/// Workloads that have gone only in name, each with the one that its pods are now grouped under.
pub(super) type Regrouped = HashMap<WorkloadRef, WorkloadRef>;

/// `whole` is the cluster with the namespaces that the scan left out.
pub(super) async fn record(db: &mut Db, context: &mut Context<'_>, whole: &Cluster<'_>) -> Result<Regrouped> {
    let (cluster, cluster_id) = (context.cluster, context.cluster_id);
    let (coverage, now) = (cluster.coverage(), cluster.now());
    if context.is_current {
        let gone = record_workloads(db, context, whole).await?;
        let regrouped = regrouped(db, cluster, gone).await?;
        let writer = pods::Writer::for_newest_scan(db, cluster_id, coverage).await?;
        record_pods(db, context, writer).await?;
        if coverage.covers_everywhere(Input::Nodes) {
            nodes::set(db, cluster_id, &cluster.snapshot.nodes, coverage, now).await?;
        }
        return Ok(regrouped);
    }
    for workload in &cluster.workloads {
        context.subjects.ensure_in_team(db, workload.id, context.config.teams.of_workload(workload)).await?;
    }
    record_pods(db, context, pods::Writer::for_history(cluster_id, now)).await?;
    // A point for a part of the cluster would look like a fall.
    if cluster.snapshot.header.origin != Origin::Watch && coverage.namespaces.is_empty() {
        trends::record_late(db, cluster_id, now, &tally(context, cluster, &HashMap::new())).await?;
    }
    Ok(Regrouped::new())
}

/// The sums that pages read. They are by severity too, and so come after the findings.
pub(super) async fn record_sums(db: &mut Db, context: &Context<'_>, whole: &Cluster<'_>) -> Result<()> {
    let (cluster, cluster_id) = (context.cluster, context.cluster_id);
    let severities = sums::grade_workloads(db, cluster_id).await?;
    store::qos::set(db, cluster_id, whole.coverage(), &tally(context, whole, &severities)).await?;
    store::qos_nodes::refresh(db, cluster_id).await?;
    sums::refresh(db, cluster_id).await?;
    trends::record_current(db, cluster_id, cluster.now()).await
}

/// Returns the workloads that have gone with this scan, by their row ids.
async fn record_workloads(
    db: &mut Db,
    context: &mut Context<'_>,
    whole: &Cluster<'_>,
) -> Result<HashMap<i64, WorkloadRef>> {
    let cluster = context.cluster;
    let coverage = cluster.coverage();
    let scanned = cluster.workloads.iter().map(|workload| workload.id);
    let mut unmatched = workloads::present_or_among(db, context.cluster_id, scanned).await?;
    let mut writer = workloads::Writer::new(db, context.cluster_id).await?;
    let mut new_revisions = Vec::new();
    for workload in &cluster.workloads {
        let known = unmatched.remove(workload.id);
        let team = team_of(context, cluster, workload, known.as_ref());
        let revision = new_revision(db, context, workload, known.as_ref()).await?;
        let kept_hash = || known.as_ref().and_then(|known| known.containers_digest);
        let containers_digest = revision.map(|(_, containers)| hash_of(&containers)).or_else(kept_hash);
        let state = State { team: team.clone(), containers_digest, ..state_of(workload) };
        let id = writer.put(db, workload.id, known.as_ref(), state).await?;
        new_revisions.extend(revision.map(|(since, containers)| (id, since, containers)));
        context.subjects.remember(workload.id, id, team);
    }
    let mut gone = HashMap::new();
    for (id, known) in unmatched {
        if coverage.in_scope(&id.namespace) && !coverage.may_have_skipped_named(&id.namespace, &id.name) {
            gone.insert(known.id, id);
        } else {
            let team = whole.workload(&id).map(|workload| team_of(context, whole, workload, Some(&known)));
            let team = team.unwrap_or_else(|| known.team.clone());
            writer.assign(&known, &team);
            context.subjects.remember(&id, known.id, team);
        }
    }
    writer.finish(db, &gone.keys().copied().collect::<Vec<_>>(), cluster.now()).await?;
    revisions::add(db, &new_revisions).await?;
    Ok(gone)
}

fn team_of(context: &Context<'_>, cluster: &Cluster<'_>, workload: &Workload, known: Option<&Known>) -> String {
    // Its team may be named on a controller that the scan could not read.
    let remembered =
        || known.filter(|_| !cluster.coverage().covers_kind_of(workload.id)).map(|known| known.team.clone());
    let team = context.config.teams.of_workload(workload).or_else(remembered);
    team.unwrap_or_else(|| context.subjects.team_of_namespace(&workload.id.namespace))
}

/// Must come before the pods are written, while their rows still name the workloads that have gone.
async fn regrouped(db: &mut Db, cluster: &Cluster<'_>, gone: HashMap<i64, WorkloadRef>) -> Result<Regrouped> {
    let former = pods::present_in(db, gone.keys().copied()).await?;
    let former_workload = |pod: &Pod| gone.get(former.get(&pod.uid)?).filter(|id| id.namespace == pod.namespace);
    let pods = cluster.snapshot.pods.iter();
    Ok(pods.filter_map(|pod| Some((former_workload(pod)?.clone(), WorkloadRef::clone(&pod.workload)))).collect())
}

fn state_of(workload: &Workload) -> State {
    let spec = &workload.running().spec;
    let class = workload.live_pods().next().map_or_else(|| qos::of_spec(spec), qos::of_pod);
    let reason = match class == qos::of_spec(spec) {
        true => qos::reason(spec),
        false => "the API server gave its pods this class when they were created".to_owned(),
    };
    let mut total = Share::default();
    workload.live_pods().for_each(|pod| total += share_of(pod));
    State {
        pods: total.pods,
        cpu_request_millicores: total.cpu,
        memory_request_bytes: total.memory,
        replicas: workload.controller.and_then(|controller| controller.replicas),
        qos_class: Some(class),
        qos_reason: Some(reason),
        priority_class: spec.priority_class.clone(),
        priority: spec.priority.or(spec.priority_class.is_none().then_some(0)),
        ..State::default()
    }
}

fn share_of(pod: &Pod) -> Share {
    let requested = requests::of_placed(pod);
    Share { pods: 1, cpu: requested.cpu().unwrap_or_default(), memory: requested.memory().unwrap_or_default() }
}

/// The workload's containers and since when it has had them, if they are not those on record.
async fn new_revision<'a>(
    db: &mut Db,
    context: &Context<'_>,
    workload: &'a Workload<'_>,
    known: Option<&Known>,
) -> Result<Option<(Time, &'a [Container])>> {
    let newest = workload.live_pods().next().or(workload.pods.first().copied());
    let containers = newest.map_or(&workload.next_pod.spec.containers, |pod| &pod.spec().containers).as_slice();
    let run = workload.pods.iter().take_while(|pod| pod.spec().containers == containers);
    let first_created = run.last().and_then(|pod| pod.created).filter(|time| *time <= context.cluster.now());
    let Some(known) = known.filter(|known| known.containers_digest.is_some()) else {
        return Ok(Some((first_created.unwrap_or(context.cluster.now()), containers)));
    };
    if known.containers_digest == Some(hash_of(&containers)) {
        return Ok(None);
    }
    let on_record = revisions::latest(db, known.id).await?.map(|latest| latest.containers).unwrap_or_default();
    // Without pods, injected containers are out of sight, which is no change.
    if on_record == containers || (newest.is_none() && containers.iter().all(|container| on_record.contains(container)))
    {
        return Ok(None);
    }
    // Each run of a one-off may differ from the last, and none is a change to look into.
    if ownership::is_one_off(workload.id) && workload.id.kind != crate::model::kind::POD {
        revisions::forget(db, known.id).await?;
    }
    // An older pod was resized in place, at a time that it does not tell.
    let since = first_created.filter(|created| Some(*created) > context.previous_scan);
    Ok(Some((since.unwrap_or(context.cluster.now()), containers)))
}

async fn record_pods(db: &mut Db, context: &Context<'_>, mut writer: pods::Writer) -> Result<()> {
    // The specs of one call are held until its end.
    for workloads in context.cluster.workloads.chunks(1000) {
        let known = workloads.iter().filter_map(|workload| Some((context.subjects.id(workload.id)?, workload)));
        let pods = known.flat_map(|(id, workload)| workload.pods.iter().map(move |&pod| (id, pod)));
        let with_facts = pods.map(|(workload_id, pod)| {
            let (status, qos_class, share) = (pod.status_word().to_owned(), qos::of_pod(pod), share_of(pod));
            (pod, pods::Facts { workload_id, status, qos_class, cpu_request: share.cpu, memory_request: share.memory })
        });
        writer.put_all(db, with_facts).await?;
    }
    writer.finish(db, context.cluster.now()).await
}

fn tally<'a>(context: &'a Context<'_>, cluster: &'a Cluster<'_>, severities: &HashMap<i64, Severity>) -> Tally<'a> {
    let mut tally = Tally::new();
    for workload in &cluster.workloads {
        let (namespace, team) = (workload.id.namespace.as_str(), context.subjects.team(workload.id));
        let severity = context.subjects.id(workload.id).and_then(|id| severities.get(&id).copied());
        for pod in workload.live_pods() {
            let (priority_class, priority) = (pod.spec().priority_class.as_deref(), pod.priority());
            let group = Group { namespace, team, severity, priority_class, priority, class: qos::of_pod(pod) };
            *tally.entry(group).or_default() += share_of(pod);
        }
    }
    tally
}
