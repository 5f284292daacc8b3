-- A finding's commands are made from its steps when it is read.
ALTER TABLE finding_details DROP COLUMN commands;

-- For the timeline. Other statements ask for `closed_at IS NULL`, and so keep to the index that covers them.
CREATE INDEX open_findings_by_time ON findings (cluster_id, opened_at) WHERE closed_as IS NULL;
