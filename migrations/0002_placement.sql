-- Placement as of the newest scan. Nothing here is history, except `autoscaled_nodes`.

-- Pods that are alike share an account, and accounts share lists of nodes. An id is a hash of the content.
CREATE TABLE placement_accounts (
    id INTEGER PRIMARY KEY,
    -- The account's reasons as one text, to show and to search.
    summary TEXT NOT NULL,
    account TEXT NOT NULL
) STRICT;

CREATE TABLE node_lists (
    id INTEGER PRIMARY KEY,
    names TEXT NOT NULL
) STRICT;

CREATE TABLE pending_pods (
    workload_id INTEGER NOT NULL REFERENCES workloads ON DELETE CASCADE,
    pod TEXT NOT NULL,
    since INTEGER,
    scheduler_message TEXT,
    account_id INTEGER NOT NULL,
    -- Both NULL if the scan had no nodes.
    node_list_id INTEGER,
    feasible_count INTEGER,
    PRIMARY KEY (workload_id, pod)
) STRICT, WITHOUT ROWID;

-- Where each workload's pods may run by their rules.
CREATE TABLE placement_outlooks (
    workload_id INTEGER PRIMARY KEY REFERENCES workloads ON DELETE CASCADE,
    outlook TEXT NOT NULL,
    digest INTEGER NOT NULL
) STRICT;

-- Nodes that an autoscaler was seen to add or remove. Its events last only an hour.
CREATE TABLE autoscaled_nodes (
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    node TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (cluster_id, node)
) STRICT, WITHOUT ROWID;
