-- The weekly mail: a queue and a log in one.

CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY,
    -- The scheduled time, at which the mail's week ends.
    period_end INTEGER NOT NULL,
    -- Empty for the summary of all teams.
    team TEXT NOT NULL,
    recipient TEXT NOT NULL,
    -- 0 for the first; each later one is a forced resend.
    edition INTEGER NOT NULL,
    message_id TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('waiting', 'sending', 'sent', 'refused', 'dropped')),
    attempts INTEGER NOT NULL DEFAULT 0,
    last_attempt INTEGER,
    -- NULL once it is settled. While it is being sent, the time at which its sender counts as dead.
    next_attempt INTEGER,
    subject TEXT,
    -- The server's last words, or why there were none.
    reply TEXT,
    UNIQUE (period_end, team, recipient, edition)
) STRICT;

CREATE TABLE mail_state (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    -- Scheduled times up to here have been queued. NULL until a server with mail settings has run.
    followed_until INTEGER,
    -- Totals, which outlive the rows above.
    sent INTEGER NOT NULL DEFAULT 0,
    failed_attempts INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO mail_state (id) VALUES (1);
