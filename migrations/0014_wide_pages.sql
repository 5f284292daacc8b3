-- Pages of a whole fleet, or of the largest cluster, must not read every workload.

ALTER TABLE sizing ADD COLUMN cluster_id INTEGER;
UPDATE sizing SET cluster_id = (SELECT cluster_id FROM workloads WHERE id = workload_id);
CREATE INDEX sizing_by_urgency ON sizing (cluster_id, role = 'init', urgency DESC);

-- Set only if the workload has had several. Most have one, which is no change.
ALTER TABLE revisions ADD COLUMN cluster_id INTEGER;
UPDATE revisions SET cluster_id = (SELECT cluster_id FROM workloads WHERE id = workload_id)
WHERE workload_id IN (SELECT workload_id FROM revisions GROUP BY workload_id HAVING count(*) > 1);
CREATE INDEX revisions_by_time ON revisions (cluster_id, since) WHERE cluster_id IS NOT NULL;
CREATE TRIGGER revision_added AFTER INSERT ON revisions
WHEN EXISTS (SELECT 1 FROM revisions WHERE workload_id = new.workload_id AND since != new.since) BEGIN
    UPDATE revisions SET cluster_id = (SELECT cluster_id FROM workloads WHERE id = new.workload_id)
    WHERE workload_id = new.workload_id AND cluster_id IS NULL;
END;

DROP INDEX sums_of_namespace;
CREATE INDEX sums_of_namespace ON sums (cluster_id, namespace, team, severity, findings, containers);

-- It gains `name`, so that a sort by workload reads no row of the table.
DROP INDEX findings_by_urgency;
CREATE INDEX findings_by_urgency ON findings (
    cluster_id, closed_at, suppressed, severity DESC, weight DESC, key,
    family, rule, namespace, team, opened_at, closed_as, returns, workload_id, name
);

-- `incident_sums` without nodes, pods and containers, for charts and totals. Its keys never change.
CREATE TABLE incident_counts (
    cluster_id INTEGER NOT NULL,
    seconds INTEGER NOT NULL,
    start INTEGER NOT NULL,
    workload_id INTEGER NOT NULL,
    cause TEXT NOT NULL,
    -- How many rows of `incident_sums` it holds.
    sums INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (cluster_id, seconds, start, workload_id, cause)
) STRICT, WITHOUT ROWID;

INSERT INTO incident_counts (cluster_id, seconds, start, workload_id, cause, sums, count)
SELECT cluster_id, seconds, start, workload_id, cause, count(*), sum(count) FROM incident_sums GROUP BY 1, 2, 3, 4, 5;

CREATE TRIGGER incident_sum_added AFTER INSERT ON incident_sums BEGIN
    INSERT INTO incident_counts (cluster_id, seconds, start, workload_id, cause, sums, count)
    VALUES (new.cluster_id, new.seconds, new.start, new.workload_id, new.cause, 1, new.count)
    ON CONFLICT DO UPDATE SET sums = sums + 1, count = count + excluded.count;
END;

CREATE TRIGGER incident_sum_changed AFTER UPDATE OF count ON incident_sums BEGIN
    UPDATE incident_counts SET count = count + new.count - old.count
    WHERE (cluster_id, seconds, start, workload_id, cause) = (old.cluster_id, old.seconds, old.start, old.workload_id, old.cause);
END;

CREATE TRIGGER incident_sum_removed AFTER DELETE ON incident_sums BEGIN
    DELETE FROM incident_counts WHERE sums = 1
        AND (cluster_id, seconds, start, workload_id, cause) = (old.cluster_id, old.seconds, old.start, old.workload_id, old.cause);
    UPDATE incident_counts SET sums = sums - 1, count = count - old.count
    WHERE (cluster_id, seconds, start, workload_id, cause) = (old.cluster_id, old.seconds, old.start, old.workload_id, old.cause);
END;

CREATE INDEX incident_sums_by_node ON incident_sums (node, cluster_id, seconds, start, count);

-- The node's name and each `namespace/pod` of its queue, with spaces between them. A search looks here first.
CREATE TABLE queue_names (
    cluster_id INTEGER NOT NULL,
    node TEXT NOT NULL,
    names TEXT NOT NULL,
    UNIQUE (cluster_id, node)
) STRICT;
INSERT INTO queue_names (cluster_id, node, names)
SELECT cluster_id, node, node || ' ' || group_concat(namespace || '/' || pod, ' ') FROM queue_places GROUP BY 1, 2;
