-- What people have said of a finding. A row stays when it has ended, as the record of who did what.
CREATE TABLE triage (
    id INTEGER PRIMARY KEY,
    cluster_id INTEGER NOT NULL REFERENCES clusters,
    finding_id INTEGER NOT NULL REFERENCES findings ON DELETE CASCADE,
    mark TEXT NOT NULL CHECK (mark IN ('acknowledge', 'snooze', 'note', 'ticket')),
    -- The reason, the note or the link.
    text TEXT NOT NULL,
    until INTEGER,
    -- The finding's severity at that time.
    severity INTEGER NOT NULL,
    made_by TEXT NOT NULL,
    made_at INTEGER NOT NULL,
    ended_at INTEGER,
    ended_how TEXT
) STRICT;
CREATE INDEX triage_of_finding ON triage (finding_id, ended_at);
CREATE INDEX standing_triage ON triage (cluster_id, mark) WHERE ended_at IS NULL;
CREATE INDEX standing_snoozes ON triage (until) WHERE ended_at IS NULL AND until IS NOT NULL;

-- `findings.suppressed` gains two values: 2 while a finding is acknowledged, and 3 while it is snoozed.
CREATE INDEX findings_put_aside ON findings (cluster_id) WHERE suppressed > 1;

-- The name and the groups of whoever signed in, as JSON.
ALTER TABLE sessions ADD COLUMN user TEXT NOT NULL DEFAULT '{}';
