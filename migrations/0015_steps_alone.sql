-- A finding's commands are made from its steps when it is read.
ALTER TABLE finding_details DROP COLUMN commands;
