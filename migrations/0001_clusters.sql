-- Clusters, their current state, and findings. Times are seconds since 1970, in UTC.
-- A `digest` is a hash of its row, by which an ingest skips the rows that have not changed.

CREATE TABLE clusters (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    -- Of the newest scan. NULL while only a watch has reported.
    scanned_at INTEGER,
    -- Of the newest scan or watch batch.
    heard_at INTEGER NOT NULL,
    origin TEXT NOT NULL,
    kubernetes_version TEXT,
    coverage TEXT NOT NULL DEFAULT '{}',
    not_evaluated TEXT NOT NULL DEFAULT '[]',
    prometheus_read_until INTEGER,
    -- The namespaces that it was read for; none means all.
    prometheus_namespaces TEXT NOT NULL DEFAULT '[]'
) STRICT;

-- The newest scan in the push format, for the commands that reason about a whole cluster.
CREATE TABLE cluster_states (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    part INTEGER NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (cluster_id, part)
) STRICT;

CREATE TABLE scans (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    taken_at INTEGER NOT NULL,
    origin TEXT NOT NULL,
    pods INTEGER NOT NULL,
    -- What it could not see, in words. NULL if it saw everything.
    unseen TEXT,
    PRIMARY KEY (cluster_id, taken_at)
) STRICT, WITHOUT ROWID;

-- Periods in which a watch ran without a break. They never touch.
CREATE TABLE watches (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    since INTEGER NOT NULL,
    until INTEGER NOT NULL,
    PRIMARY KEY (cluster_id, since)
) STRICT, WITHOUT ROWID;

CREATE TABLE namespaces (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    namespace TEXT NOT NULL,
    team TEXT NOT NULL,
    PRIMARY KEY (cluster_id, namespace)
) STRICT, WITHOUT ROWID;

-- Every subject of a finding or an incident: workloads, and with an empty namespace, nodes and the cluster.
CREATE TABLE workloads (
    id INTEGER PRIMARY KEY,
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    namespace TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    team TEXT NOT NULL,
    -- NULL while the newest scan holds it.
    gone_at INTEGER,
    pods INTEGER NOT NULL DEFAULT 0,
    replicas INTEGER,
    qos_class TEXT,
    qos_reason TEXT,
    priority_class TEXT,
    priority INTEGER,
    -- Summed over its unfinished pods.
    cpu_request_millicores INTEGER NOT NULL DEFAULT 0,
    memory_request_bytes INTEGER NOT NULL DEFAULT 0,
    -- The worst of its open findings that are not suppressed.
    severity INTEGER,
    containers_digest INTEGER,
    digest INTEGER,
    UNIQUE (cluster_id, namespace, kind, name)
) STRICT;
CREATE INDEX workloads_by_team ON workloads (cluster_id, team, gone_at, namespace);

-- The images and resources of a workload's containers, from a time on.
CREATE TABLE revisions (
    workload_id INTEGER NOT NULL REFERENCES workloads ON DELETE CASCADE,
    since INTEGER NOT NULL,
    containers TEXT NOT NULL,
    PRIMARY KEY (workload_id, since)
) STRICT;

-- The containers, resources and priority of pods, once for each distinct value. The id is their hash.
CREATE TABLE specs (
    id INTEGER PRIMARY KEY,
    spec TEXT NOT NULL
) STRICT;

CREATE TABLE pods (
    id INTEGER PRIMARY KEY,
    cluster_id INTEGER NOT NULL,
    namespace TEXT NOT NULL,
    name TEXT NOT NULL,
    uid TEXT NOT NULL,
    workload_id INTEGER NOT NULL REFERENCES workloads ON DELETE CASCADE,
    spec_id INTEGER NOT NULL,
    node TEXT,
    created INTEGER,
    phase TEXT NOT NULL,
    -- As the STATUS column of kubectl words it.
    status TEXT NOT NULL,
    restarts INTEGER NOT NULL,
    qos_class TEXT NOT NULL,
    cpu_request_millicores INTEGER NOT NULL,
    memory_request_bytes INTEGER NOT NULL,
    -- NULL while the newest scan holds it.
    gone_at INTEGER,
    digest INTEGER NOT NULL,
    UNIQUE (cluster_id, namespace, name, uid)
) STRICT;
CREATE INDEX pods_by_workload ON pods (workload_id);

CREATE TABLE nodes (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    name TEXT NOT NULL,
    node TEXT NOT NULL,
    -- NULL while the newest scan of nodes holds it.
    gone_at INTEGER,
    digest INTEGER NOT NULL,
    UNIQUE (cluster_id, name)
) STRICT;

-- Unfinished pods, summed so that pages need not.
CREATE TABLE qos_by_namespace (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    namespace TEXT NOT NULL,
    team TEXT NOT NULL,
    -- That of their workloads.
    severity INTEGER,
    priority_class TEXT,
    priority INTEGER,
    qos_class TEXT NOT NULL,
    pods INTEGER NOT NULL,
    cpu_request_millicores INTEGER NOT NULL,
    memory_request_bytes INTEGER NOT NULL
) STRICT;
CREATE INDEX qos_of_namespace ON qos_by_namespace (cluster_id, namespace);

-- Each node's unfinished pods, once for every wide filter. See src/store/qos_nodes.rs.
CREATE TABLE qos_by_node (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    -- Empty for all teams.
    team TEXT NOT NULL,
    -- -1 takes in workloads without a finding too.
    least_severity INTEGER NOT NULL,
    node TEXT NOT NULL,
    pods INTEGER NOT NULL,
    guaranteed INTEGER NOT NULL,
    burstable INTEGER NOT NULL,
    best_effort INTEGER NOT NULL,
    cpu_request_millicores REAL NOT NULL,
    guaranteed_cpu_request_millicores REAL NOT NULL,
    burstable_cpu_request_millicores REAL NOT NULL,
    memory_request_bytes REAL NOT NULL,
    guaranteed_memory_request_bytes REAL NOT NULL,
    burstable_memory_request_bytes REAL NOT NULL,
    PRIMARY KEY (cluster_id, team, least_severity, node)
) STRICT, WITHOUT ROWID;
CREATE VIEW occupied_nodes AS SELECT * FROM qos_by_node WHERE team = '' AND least_severity = -1;

-- The last scan of each hour.
CREATE TABLE trend_points (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    taken_at INTEGER NOT NULL,
    PRIMARY KEY (cluster_id, taken_at)
) STRICT, WITHOUT ROWID;

CREATE TABLE trends (
    cluster_id INTEGER NOT NULL,
    taken_at INTEGER NOT NULL,
    namespace TEXT NOT NULL,
    team TEXT NOT NULL,
    guaranteed INTEGER NOT NULL,
    burstable INTEGER NOT NULL,
    best_effort INTEGER NOT NULL,
    cpu_request_millicores INTEGER NOT NULL,
    memory_request_bytes INTEGER NOT NULL,
    -- Open findings by family. NULL for a scan that came late, and so was not judged.
    stability INTEGER,
    placement INTEGER,
    sizing INTEGER,
    PRIMARY KEY (cluster_id, taken_at, namespace, team),
    FOREIGN KEY (cluster_id, taken_at) REFERENCES trend_points ON DELETE CASCADE
) STRICT, WITHOUT ROWID;

CREATE TABLE findings (
    id INTEGER PRIMARY KEY,
    -- A hash of cluster name, rule, subject and container: the same in every database.
    key TEXT NOT NULL UNIQUE,
    cluster_id INTEGER NOT NULL,
    workload_id INTEGER NOT NULL REFERENCES workloads ON DELETE CASCADE,
    -- The subject and its team again, so that lists need no join.
    namespace TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    team TEXT NOT NULL,
    container TEXT,
    rule TEXT NOT NULL,
    family TEXT NOT NULL,
    -- 0 info, 1 warning, 2 critical.
    severity INTEGER NOT NULL,
    weight REAL NOT NULL,
    first_seen INTEGER NOT NULL,
    -- Its latest period.
    opened_at INTEGER NOT NULL,
    closed_at INTEGER,
    closed_as TEXT CHECK (closed_as IN ('fixed', 'expired')),
    returns INTEGER NOT NULL DEFAULT 0,
    -- Set while scans can neither confirm nor close it.
    unchecked_since INTEGER,
    -- Whether the scan that last confirmed it had read the subject's own kind, and not only pods.
    subject_read INTEGER NOT NULL,
    suppressed INTEGER NOT NULL,
    suppression TEXT,
    digest INTEGER NOT NULL,
    message TEXT NOT NULL,
    fix TEXT NOT NULL
) STRICT;
CREATE INDEX findings_by_urgency ON findings (
    cluster_id, closed_at, suppressed, severity DESC, weight DESC, key,
    family, rule, namespace, team, opened_at, closed_as, returns, workload_id
);
CREATE INDEX findings_by_workload ON findings (workload_id, closed_at, suppressed, severity);

-- Evidence and patches are large and seldom read, so lists should not have to step over them.
CREATE TABLE finding_details (
    finding_id INTEGER PRIMARY KEY REFERENCES findings ON DELETE CASCADE,
    detail TEXT NOT NULL
) STRICT;

CREATE TABLE finding_periods (
    finding_id INTEGER NOT NULL REFERENCES findings ON DELETE CASCADE,
    -- 0 for the first; each later one is a return.
    number INTEGER NOT NULL,
    opened_at INTEGER NOT NULL,
    closed_at INTEGER,
    closed_as TEXT,
    PRIMARY KEY (finding_id, number)
) STRICT, WITHOUT ROWID;

-- Suppressions that hid nothing in the newest scan.
CREATE TABLE idle_suppressions (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    source TEXT NOT NULL,
    scope TEXT NOT NULL,
    reason TEXT NOT NULL,
    problem TEXT NOT NULL
) STRICT;
