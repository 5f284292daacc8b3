//! What several of these rules suggest.

use crate::{
    analysis::{
        cluster::{Cluster, Workload},
        eviction::CRITICAL_PRIORITY,
        sizing::{
            Sizing,
            patch::{self, Change},
        },
    },
    model::{Bytes, PriorityClass, Severity, Snippet, Time, kind, text},
};

/// Harm that was done this recently is still going on.
const ONGOING: chrono::TimeDelta = chrono::TimeDelta::days(1);

pub fn severity_since(last: Time, now: Time) -> Severity {
    if now - last <= ONGOING { Severity::Critical } else { Severity::Warning }
}

/// A request that covers this usage with 15% to spare, in whole steps of 16Mi.
pub fn request_covering(usage: Bytes) -> Bytes {
    const STEP: i64 = Bytes::mebibytes(16).0;
    Bytes((usage.0.saturating_add(usage.0 / 100 * 15) / STEP + 1).saturating_mul(STEP))
}

/// The patch for new resources, and sentences on what would undo it or must change with it.
pub fn resize(cluster: &Cluster, workload: &Workload, changes: &[Change]) -> (Vec<Snippet>, Vec<String>) {
    if changes.is_empty() {
        return Default::default();
    }
    let sizing = Sizing::of_spec(cluster, workload);
    (patch::snippets(&sizing, changes), patch::caveats(&sizing, changes))
}

/// The lowest class above `priority` that is not reserved for the system.
pub fn class_above<'a>(cluster: &Cluster<'a>, priority: i32) -> Option<&'a PriorityClass> {
    let classes = cluster.snapshot.priority_classes.iter();
    classes
        .filter(|class| (priority.saturating_add(1)..CRITICAL_PRIORITY).contains(&class.value))
        .min_by_key(|class| class.value)
}

/// Advice to raise the priority, as a clause.
pub fn higher_class(cluster: &Cluster, priority: i32) -> String {
    match class_above(cluster, priority) {
        Some(class) => format!("give it a PriorityClass above {priority}, such as `{}` ({})", class.name, class.value),
        None => format!("create a PriorityClass above {priority} for it"),
    }
}

/// The command that sets a class, for the kinds whose template can be changed.
pub fn class_patch(workload: &Workload, class: &PriorityClass) -> Option<Snippet> {
    let id = workload.id;
    let template = serde_json::json!({"spec": {"template": {"spec": {"priorityClassName": class.name}}}});
    let patch = match id.kind.as_str() {
        kind::DEPLOYMENT | kind::STATEFUL_SET | kind::DAEMON_SET => template,
        kind::CRON_JOB => serde_json::json!({"spec": {"jobTemplate": template}}),
        _ => return None,
    };
    let words = [&id.namespace, &format!("{}/{}", id.kind.to_lowercase(), id.name), &patch.to_string()];
    let [namespace, target, patch] = words.map(|word| text::shell_word(word));
    Some(Snippet {
        title: "Set the PriorityClass".to_owned(),
        text: format!("kubectl -n {namespace} patch {target} -p {patch}"),
    })
}
