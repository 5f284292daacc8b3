-- The incident ledger and the eviction forecast.

-- When each namespace was first looked at; the empty namespace stands for all.
CREATE TABLE ledger_starts (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    namespace TEXT NOT NULL,
    began INTEGER NOT NULL,
    PRIMARY KEY (cluster_id, namespace)
) STRICT, WITHOUT ROWID;

-- The scans that will have missed incidents.
CREATE TABLE partial_scans (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    taken_at INTEGER NOT NULL,
    lacks_events INTEGER NOT NULL,
    is_namespaced INTEGER NOT NULL,
    PRIMARY KEY (cluster_id, taken_at)
) STRICT, WITHOUT ROWID;

-- All the evidence about one pod, from which its incidents are derived.
CREATE TABLE dossiers (
    id INTEGER PRIMARY KEY,
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    -- Of the objects that were last merged in, and the earliest snapshot that held just those.
    sources_digest INTEGER NOT NULL,
    sources_seen INTEGER NOT NULL,
    first_seen INTEGER NOT NULL,
    last_seen INTEGER NOT NULL,
    -- 0 for an ordinary stop, which is kept for a few hours only.
    notable INTEGER NOT NULL,
    -- For a pod that only events tell of: the time of the latest.
    awaits_pod_at INTEGER,
    dossier TEXT NOT NULL,
    UNIQUE (cluster_id, namespace, name, uid)
) STRICT;
CREATE INDEX dossiers_awaiting_pods ON dossiers (cluster_id, awaits_pod_at) WHERE awaits_pod_at IS NOT NULL;
CREATE INDEX dossiers_of_ordinary_stops ON dossiers (cluster_id, last_seen) WHERE notable = 0;

CREATE TABLE incidents (
    cluster_id INTEGER NOT NULL,
    -- A hash of the pod and of which of its runs this is: the same in every database.
    id TEXT NOT NULL,
    dossier_id INTEGER NOT NULL REFERENCES dossiers ON DELETE CASCADE,
    -- Its evidence has left the dossier, so it is no longer derived.
    settled INTEGER NOT NULL DEFAULT 0,
    digest INTEGER NOT NULL,
    workload_id INTEGER NOT NULL REFERENCES workloads ON DELETE CASCADE,
    time INTEGER NOT NULL,
    cause TEXT NOT NULL,
    count INTEGER NOT NULL,
    pod TEXT,
    container TEXT,
    node TEXT,
    exit_code INTEGER,
    preemptor_class TEXT,
    -- What was in force. All NULL if neither the pod nor its workload was seen.
    qos_class TEXT,
    priority INTEGER,
    priority_class TEXT,
    image TEXT,
    cpu_request_millicores INTEGER,
    cpu_limit_millicores INTEGER,
    memory_request_bytes INTEGER,
    memory_limit_bytes INTEGER,
    limit_is_pod_level INTEGER,
    evidence TEXT NOT NULL,
    UNIQUE (cluster_id, id)
) STRICT;
CREATE INDEX incidents_by_time ON incidents (cluster_id, time, id, cause, count, workload_id, node);
CREATE INDEX incidents_by_workload ON incidents (workload_id, time, cause, count);
CREATE INDEX incidents_by_dossier ON incidents (dossier_id, settled);
CREATE INDEX preemptions ON incidents (cluster_id, time) WHERE cause = 'preempted';

-- Each node's memory in the newest scan.
CREATE TABLE node_queues (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    node TEXT NOT NULL,
    -- Of this row and the node's places.
    digest INTEGER NOT NULL,
    pods INTEGER NOT NULL,
    pods_over_request INTEGER,
    pods_without_limit INTEGER NOT NULL,
    pods_unmeasured INTEGER NOT NULL,
    allocatable_bytes INTEGER,
    requested_bytes INTEGER NOT NULL,
    limits_bytes INTEGER NOT NULL,
    used_bytes INTEGER,
    pressure TEXT,
    first_to_go TEXT,
    -- As of the last scan that had its usage.
    nearly_full INTEGER NOT NULL,
    PRIMARY KEY (cluster_id, node)
) STRICT, WITHOUT ROWID;

-- Usage changes with every scan, so most rows are rewritten each time, and there is no second index to keep up.
CREATE TABLE queue_places (
    cluster_id INTEGER NOT NULL,
    node TEXT NOT NULL,
    -- From 1; the rank, unless the pod is exempt.
    position INTEGER NOT NULL,
    workload_id INTEGER NOT NULL,
    namespace TEXT NOT NULL,
    pod TEXT NOT NULL,
    standing TEXT NOT NULL,
    qos_class TEXT NOT NULL,
    priority INTEGER NOT NULL,
    memory_request_bytes INTEGER NOT NULL,
    memory_usage_bytes INTEGER,
    oom_score_adj TEXT NOT NULL,
    PRIMARY KEY (cluster_id, node, position)
) STRICT, WITHOUT ROWID;

-- From the newest scan that could read them.
CREATE TABLE priority_classes (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    name TEXT NOT NULL,
    value INTEGER NOT NULL,
    is_default INTEGER NOT NULL,
    policy TEXT NOT NULL,
    PRIMARY KEY (cluster_id, name)
) STRICT, WITHOUT ROWID;
