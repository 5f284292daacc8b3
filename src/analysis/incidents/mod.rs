//! Reads incidents out of pod statuses and events.
