//! The tables of incidents, eviction queues and PriorityClasses.

use crate::store::{
    listing::{Column, Kind, Listing},
    stability::{classes, incidents, queue_search, queues},
};

pub static LISTINGS: &[&Listing] = &[&INCIDENTS, &ROUTINE_MOVES, &EVICTION_ORDER, &NODE_MEMORY, &PRIORITY_CLASSES];

const INCIDENT_COLUMNS: &[Column] = &[
    Column::new("time", "When", Kind::Time).linking("/incidents/{id}"),
    Column::new("cause", "Cause", Kind::Badge).facet(),
    Column::new("count", "Count", Kind::Number),
    Column::new("namespace", "Namespace", Kind::Namespace),
    Column::data("kind", Kind::Text).facet(),
    Column::new("name", "Workload", Kind::Workload).facet(),
    Column::new("pod", "Pod", Kind::Text).facet(),
    Column::new("container", "Container", Kind::Text).facet(),
    Column::new("node", "Node", Kind::Node).facet(),
    Column::data("nature", Kind::Badge).facet(),
    Column::data("exit_code", Kind::Number),
    Column::data("team", Kind::Team),
    Column::data("qos_class", Kind::Badge).facet(),
    Column::data("priority", Kind::Number),
    Column::data("priority_class", Kind::Text).facet(),
    Column::data("preemptor_class", Kind::Text).facet(),
    Column::data("image", Kind::Text),
    Column::data("cpu_request_millicores", Kind::Millicores),
    Column::data("cpu_limit_millicores", Kind::Millicores),
    Column::data("memory_request_bytes", Kind::Bytes),
    Column::new("memory_limit_bytes", "Memory limit", Kind::Bytes),
    Column::data("evidence", Kind::Json),
    Column::data("id", Kind::Text),
];

pub static INCIDENTS: Listing = Listing {
    name: "incidents",
    row: "incident in the period",
    source: incidents::in_scope,
    columns: INCIDENT_COLUMNS,
    order: "time DESC, id DESC",
    empty: "No incident was seen in this period.",
};

pub static ROUTINE_MOVES: Listing = Listing {
    name: "routine-moves",
    row: "pod that a drain or an autoscaler moved in the period",
    source: incidents::routine_moves,
    empty: "No drain or autoscaler move was seen in this period. Only `podledger watch` sees most of them.",
    ..INCIDENTS
};

pub static EVICTION_ORDER: Listing = Listing {
    name: "eviction-order",
    row: "unfinished pod on a node",
    source: queues::places,
    columns: &[
        Column::new("node", "Node", Kind::Node).facet(),
        Column::new("rank", "Rank", Kind::Number),
        Column::new("namespace", "Namespace", Kind::Namespace),
        Column::data("kind", Kind::Text).facet(),
        Column::data("name", Kind::Workload).facet(),
        Column::new("pod", "Pod", Kind::Text).linking("/workloads/{namespace}/{kind}/{name}"),
        Column::new("reason", "Why here", Kind::Text).searched_by(queue_search::reason),
        Column::new("priority", "Priority", Kind::Number),
        Column::new("memory_request_bytes", "Request", Kind::Bytes),
        Column::new("memory_usage_bytes", "Usage", Kind::Bytes),
        Column::new("memory_excess_bytes", "Over request", Kind::Bytes),
        Column::new("qos_class", "QoS class", Kind::Badge).facet().searched_by(queue_search::qos_class),
        Column::new("oom_score_adj", "oom_score_adj", Kind::Json),
        Column::data("standing", Kind::Text).facet(),
        Column::data("estimated", Kind::Flag),
    ],
    order: "node, position",
    empty: "No unfinished pod is on a node.",
};

pub static NODE_MEMORY: Listing = Listing {
    name: "node-memory",
    row: "node",
    source: queues::node_memory,
    columns: &[
        Column::new("node", "Node", Kind::Node).facet(),
        Column::new("pressure", "Pressure", Kind::Badge),
        Column::new("used_percent", "Used %", Kind::Number),
        Column::new("used_bytes", "Used", Kind::Bytes),
        Column::new("requested_bytes", "Requested", Kind::Bytes),
        Column::new("limits_bytes", "Limits", Kind::Bytes),
        Column::new("allocatable_bytes", "Allocatable", Kind::Bytes),
        Column::new("pods", "Pods", Kind::Number),
        Column::new("pods_over_request", "Over request", Kind::Number),
        Column::data("pods_without_limit", Kind::Number),
        Column::data("pods_unmeasured", Kind::Number),
        Column::new("first_to_go", "First to go", Kind::Text).linking("/nodes/{node}"),
    ],
    order: "pressure IS NULL, used_percent DESC, 1.0 * limits_bytes / allocatable_bytes DESC, node",
    empty: "The newest scan shows no node with a pod here.",
};

const CLASS_REMARKS: classes::Remarks = classes::Remarks {
    classless: "Pods that have no class.",
    unseen: "No scan shows this class. If it was deleted, pods that name it cannot be created.",
    changed: "Some pods still have the value that it had before.",
};

pub static PRIORITY_CLASSES: Listing = Listing {
    name: "priority-classes",
    row: "PriorityClass, and one for the pods that have none",
    source: |scope| classes::with_users(scope, CLASS_REMARKS),
    columns: &[
        Column::new("priority_class", "PriorityClass", Kind::Text).facet().linking("/priorities/{priority_class}"),
        Column::new("value", "Value", Kind::Number),
        Column::new("policy", "Preemption policy", Kind::Text),
        Column::new("is_default", "Default", Kind::Flag),
        Column::new("workloads", "Workloads", Kind::Number),
        Column::new("pods", "Pods", Kind::Number),
        Column::new("memory_request_bytes", "Memory requested", Kind::Bytes),
        Column::new("preempted", "Was preempted", Kind::Number),
        Column::new("preempted_others", "Preempted others", Kind::Number),
        Column::new("note", "Note", Kind::Prose),
    ],
    order: "value DESC, priority_class",
    empty: "The newest scan shows neither a PriorityClass nor a pod.",
};
