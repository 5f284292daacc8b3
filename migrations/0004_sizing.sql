-- Usage history and advice. A `day` or an `hour` is counted from 1970, in UTC.

-- One container of a workload, from its first sample on.
CREATE TABLE usage_series (
    -- Never reused, so hours that outlive their series are never taken for another's.
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workload_id INTEGER NOT NULL REFERENCES workloads ON DELETE CASCADE,
    container TEXT NOT NULL,
    -- The CPU limit that it was last seen with (0 for none), and the first whole hour under it.
    cpu_limit_millicores INTEGER,
    cpu_limit_since_hour INTEGER NOT NULL DEFAULT 0,
    UNIQUE (workload_id, container)
) STRICT;

-- A day's hours, each of a fixed size, so that a rescan overwrites in place. The day leads the key,
-- so that a scan writes to few pages and retention frees whole ones.
CREATE TABLE usage_hours (
    cluster_id INTEGER NOT NULL,
    day INTEGER NOT NULL,
    series_id INTEGER NOT NULL,
    hours BLOB NOT NULL,
    PRIMARY KEY (cluster_id, day, series_id)
) STRICT, WITHOUT ROWID;

-- What is left of a day after 14 days.
CREATE TABLE usage_days (
    series_id INTEGER NOT NULL REFERENCES usage_series ON DELETE CASCADE,
    day INTEGER NOT NULL,
    cpu_p95_millicores INTEGER,
    cpu_peak_millicores INTEGER,
    memory_peak_bytes INTEGER,
    PRIMARY KEY (series_id, day)
) STRICT, WITHOUT ROWID;

-- The days before `day`, folded, so that a scan reads only today's hours. Rebuilt when missing.
CREATE TABLE usage_windows (
    series_id INTEGER PRIMARY KEY REFERENCES usage_series ON DELETE CASCADE,
    day INTEGER NOT NULL,
    folded TEXT NOT NULL
) STRICT;

-- Each container in the newest scan of its workload. Usage is that of the busiest replica.
CREATE TABLE sizing (
    workload_id INTEGER NOT NULL REFERENCES workloads ON DELETE CASCADE,
    container TEXT NOT NULL,
    role TEXT NOT NULL,
    replicas INTEGER NOT NULL,
    action TEXT NOT NULL,
    urgency INTEGER NOT NULL,
    cpu_request_millicores INTEGER,
    cpu_limit_millicores INTEGER,
    memory_request_bytes INTEGER,
    memory_limit_bytes INTEGER,
    recommended_cpu_request_millicores INTEGER,
    recommended_cpu_limit_millicores INTEGER,
    recommended_memory_request_bytes INTEGER,
    recommended_memory_limit_bytes INTEGER,
    cpu_usage_millicores INTEGER,
    memory_usage_bytes INTEGER,
    cpu_p95_millicores INTEGER,
    memory_peak_bytes INTEGER,
    covered_hours INTEGER NOT NULL,
    -- What the advice frees over all replicas; negative where it needs more.
    cpu_surplus_millicores INTEGER,
    memory_surplus_bytes INTEGER,
    confidence TEXT,
    reason TEXT,
    PRIMARY KEY (workload_id, container)
) STRICT, WITHOUT ROWID;

-- Counting and ranking containers should not have to step over their reasons.
CREATE INDEX sizing_in_brief ON sizing (workload_id, role, urgency, covered_hours);
CREATE INDEX init_containers ON sizing (workload_id) WHERE role = 'init';

-- See src/store/sums.rs. Amounts are floats, whose sums cannot overflow. Containers exclude init containers.
CREATE TABLE sums (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    namespace TEXT NOT NULL,
    team TEXT NOT NULL,
    severity INTEGER,
    findings INTEGER NOT NULL DEFAULT 0,
    workloads INTEGER NOT NULL DEFAULT 0,
    pods INTEGER NOT NULL DEFAULT 0,
    cpu_request_millicores REAL,
    memory_request_bytes REAL,
    containers INTEGER NOT NULL DEFAULT 0,
    containers_sampled INTEGER NOT NULL DEFAULT 0,
    containers_with_week INTEGER NOT NULL DEFAULT 0,
    reclaimable_cpu_millicores REAL,
    reclaimable_memory_bytes REAL,
    -- NULL where no container has advice.
    missing_cpu_millicores REAL,
    missing_memory_bytes REAL
) STRICT;
CREATE INDEX sums_of_namespace ON sums (cluster_id, namespace);

-- All that a workload's page needs to explain its advice and write its patch.
CREATE TABLE sizing_details (
    workload_id INTEGER PRIMARY KEY REFERENCES workloads ON DELETE CASCADE,
    detail TEXT NOT NULL
) STRICT;
