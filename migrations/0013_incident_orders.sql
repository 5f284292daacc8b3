-- For the two columns of the list of incidents that the sums lack. See src/store/stability/sorted.rs.
CREATE INDEX incidents_by_count ON incidents (cluster_id, count, time);
CREATE INDEX incidents_by_limit ON incidents (cluster_id, memory_limit_bytes, time);
