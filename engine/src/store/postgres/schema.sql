-- The schema of the shared store, version 1. It is a released format, so no name in it may change.
-- Every time is by the server's clock. Most `bytea` columns hold bincode values.

CREATE SCHEMA IF NOT EXISTS scrape_engine;
CREATE TABLE version AS SELECT 1 AS number;

-- One row for each run of each crawl.
CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    crawl text NOT NULL,
    number bigint NOT NULL,
    -- The encoded run, except for its counts, which are the sum of its workers' counts.
    run bytea NOT NULL,
    is_replay boolean NOT NULL,
    opened_at timestamptz NOT NULL DEFAULT now(),
    -- The settings that its workers must agree on, as JSON.
    settings text NOT NULL DEFAULT '{}',
    -- The plugin set that a worker published last.
    lineup text,
    -- A digest of each plugin set that the run has used.
    lineups text[] NOT NULL DEFAULT '{}',
    -- The number of the last commit. A commit takes its number last, under this row's lock, so commits become visible
    -- in the order of their numbers.
    commits bigint NOT NULL DEFAULT 0,
    committed_at timestamptz NOT NULL DEFAULT now(),
    active_ms bigint NOT NULL DEFAULT 0,
    -- Rises with anything that could give an idle worker something to do.
    version bigint NOT NULL DEFAULT 0,
    -- The id of the leader, which is the worker that writes the outputs and closes the run.
    lead bigint,
    -- The finish reason, which is set when crawling is over.
    ending text,
    -- Whether the leader has finished the run.
    is_closed boolean NOT NULL DEFAULT false,
    UNIQUE (crawl, number)
) WITH (fillfactor = 50);

-- One row for each time that a worker joins a run. Its id is the epoch of all its leases: once the row is retired they
-- are void, and the worker must join again.
CREATE TABLE workers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    name text NOT NULL,
    renewed_at timestamptz NOT NULL DEFAULT now(),
    is_retired boolean NOT NULL DEFAULT false,
    -- Whether it was retired because it stopped renewing its lease, which is taken to be a crash.
    has_died boolean NOT NULL DEFAULT false,
    -- Whether it has stopped crawling, and is waiting for the run to be closed.
    is_done boolean NOT NULL DEFAULT false,
    -- The run's version at which it found nothing to do.
    idle_at bigint,
    -- Its share of the global rate, from 0 to 1.
    rate_share double precision NOT NULL DEFAULT 0,
    -- The counts of its commits.
    tally bytea
) WITH (fillfactor = 50);
CREATE INDEX ON workers (run);

-- One row for each host of each run.
CREATE TABLE hosts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run bigint NOT NULL,
    name text NOT NULL,
    -- The worker that has leased it. The host is free if this is null or that worker is retired.
    worker bigint,
    -- How many rows it has in `queue`, by priority.
    queued bigint[] NOT NULL DEFAULT '{0,0,0,0}',
    has_work boolean GENERATED ALWAYS AS (queued <> '{0,0,0,0}') STORED,
    -- Whether another worker has queued requests for it since its own worker last looked.
    has_news boolean NOT NULL DEFAULT false,
    -- The ports on which it has answered.
    answered_on integer[] NOT NULL DEFAULT '{}',
    paused_until timestamptz,
    slowed_to double precision,
    -- What its last worker knew about it. This goes stale some time after `released_at`.
    handover bytea,
    released_at timestamptz,
    fetched bigint NOT NULL DEFAULT 0,
    failed bigint NOT NULL DEFAULT 0,
    records bigint NOT NULL DEFAULT 0,
    -- The pages that count against `max_pages`.
    begun bigint NOT NULL DEFAULT 0,
    -- How many more pages must go one at a time, because its worker crashed. Each becomes the suspect in turn.
    caution bigint NOT NULL DEFAULT 0,
    -- The id of the request that was handed out last while pages went one at a time.
    suspect bigint,
    -- Whether the suspect is in flight.
    is_in_hand boolean NOT NULL DEFAULT false,
    -- How many workers have crashed while the suspect was in flight.
    strikes bigint NOT NULL DEFAULT 0,
    UNIQUE (run, name)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX ON hosts (run, worker) WHERE has_work;

-- The requests that are not yet done. A ticket is a request's id. Rows are inserted and deleted, and never updated.
CREATE SEQUENCE tickets;
CREATE TABLE queue (
    host bigint,
    priority smallint,
    ticket bigint DEFAULT nextval('tickets'),
    request bytea NOT NULL,
    PRIMARY KEY (host, priority, ticket)
) PARTITION BY HASH (host);

-- The fingerprints that a run has seen. One that has no host is stored under the negated id of its run.
CREATE TABLE seen (
    host bigint,
    fingerprint bigint,
    PRIMARY KEY (host, fingerprint)
) PARTITION BY HASH (host);

-- One row for each commit, with the same five sections as a frame of the folder store's log. `tally` is the stats
-- section. A commit spans hosts, so these rows are partitioned by their number.
CREATE TABLE commits (
    run bigint,
    number bigint,
    active_ms bigint NOT NULL,
    size bigint NOT NULL,
    queue bytea NOT NULL,
    tally bytea NOT NULL,
    pages bytea NOT NULL,
    records bytea NOT NULL,
    links bytea NOT NULL,
    PRIMARY KEY (run, number)
) PARTITION BY HASH (number);

-- Each of the three partitioned tables has eight partitions.
DO $$ BEGIN
    FOR part IN 0..7 LOOP
        EXECUTE format(
            'CREATE TABLE queue_%s PARTITION OF queue FOR VALUES WITH (MODULUS 8, REMAINDER %s)
            WITH (autovacuum_vacuum_scale_factor = 0.02)', part, part);
        EXECUTE format(
            'CREATE TABLE seen_%s PARTITION OF seen FOR VALUES WITH (MODULUS 8, REMAINDER %s)', part, part);
        EXECUTE format(
            'CREATE TABLE commits_%s PARTITION OF commits FOR VALUES WITH (MODULUS 8, REMAINDER %s)', part, part);
    END LOOP;
END $$;

-- The hosts that seeds have redirected to, by the commit that recorded them.
CREATE TABLE adopted (
    run bigint REFERENCES runs ON DELETE CASCADE,
    commit bigint,
    hosts text[],
    PRIMARY KEY (run, commit)
);

-- Each worker's share of each `max_pages` limit. The domain '' is the whole crawl. Worker 0 stands for the pages that
-- were begun before the budget was first used.
CREATE TABLE budgets (
    run bigint REFERENCES runs ON DELETE CASCADE,
    domain text,
    worker bigint,
    granted bigint NOT NULL,
    spent bigint NOT NULL,
    PRIMARY KEY (run, domain, worker)
);

-- The files that are computed from a run and kept with it, in numbered parts.
CREATE TABLE attachments (
    run bigint REFERENCES runs ON DELETE CASCADE,
    name text,
    part bigint,
    bytes bytea,
    PRIMARY KEY (run, name, part)
);

-- The checkpoint of each output.
CREATE TABLE deliveries (
    crawl text,
    output text,
    delivery bytea NOT NULL,
    PRIMARY KEY (crawl, output)
);

-- The code of the plugins that workers have published.
CREATE TABLE plugins (
    hash text PRIMARY KEY,
    code bytea NOT NULL
);

-- Called periodically by each worker, `me`. It records whether the worker is idle, retires the workers whose leases
-- have expired, elects a leader if there is none, and detects the end of the crawl.
CREATE FUNCTION confer(the_run bigint, me bigint, lease interval, is_idle boolean, idle_since bigint)
RETURNS void AS $$
DECLARE
    retired bigint;
    returned bigint := 0;
BEGIN
    UPDATE workers SET idle_at = idle_since WHERE id = me AND idle_at IS DISTINCT FROM idle_since;

    -- A worker that is committing holds a lock on its row, and is skipped. A worker that was cut off by the server's
    -- own restart is retired, but does not count as crashed.
    UPDATE workers SET is_retired = true, has_died = renewed_at > pg_postmaster_start_time()
    WHERE id IN (
        SELECT id FROM workers
        WHERE run = the_run AND NOT is_retired AND renewed_at < now() - lease
        FOR UPDATE SKIP LOCKED
    );
    GET DIAGNOSTICS retired = ROW_COUNT;

    -- An idle worker gives back the pages that it has not spent.
    IF is_idle THEN
        UPDATE budgets SET granted = spent WHERE run = the_run AND worker = me AND granted > spent;
        GET DIAGNOSTICS returned = ROW_COUNT;
    END IF;
    UPDATE runs SET version = version + 1 WHERE id = the_run AND retired + returned > 0;

    UPDATE runs SET lead = me
    WHERE id = the_run AND NOT is_closed
        AND NOT EXISTS (SELECT FROM workers WHERE id = runs.lead AND NOT is_retired)
        AND EXISTS (SELECT FROM workers WHERE id = me AND NOT is_retired);

    -- The crawl is over when every live worker is idle at the current version. Any request that is still queued then
    -- has been held back by a page limit.
    UPDATE runs
    SET ending = CASE
        WHEN EXISTS (SELECT FROM hosts WHERE run = the_run AND has_work) THEN 'max_pages'
        ELSE 'complete'
    END
    WHERE id = the_run AND ending IS NULL AND version = idle_since
        AND NOT EXISTS (
            SELECT FROM workers WHERE run = the_run AND NOT is_retired AND idle_at IS DISTINCT FROM idle_since
        );
END $$ LANGUAGE plpgsql;

-- Grants worker `me` a share of what is left of a limit of `most` pages, and returns the size of the share.
CREATE FUNCTION reserve(the_run bigint, me bigint, the_domain text, most bigint) RETURNS bigint AS $$
DECLARE
    share bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('scrape_engine budget ' || the_run, 0));

    -- On a budget's first use, the pages that the domain and its subdomains have already begun count as spent.
    IF NOT EXISTS (SELECT FROM budgets WHERE run = the_run AND domain = the_domain) THEN
        INSERT INTO budgets
        SELECT the_run, the_domain, 0, 0, coalesce(sum(begun), 0)
        FROM hosts
        WHERE run = the_run AND (the_domain IN ('', name) OR right(name, length(the_domain) + 1) = '.' || the_domain);
    END IF;

    -- The shares of retired workers count only as far as they were spent.
    SELECT most - sum(CASE WHEN NOT is_retired THEN granted ELSE spent END) INTO share
    FROM budgets LEFT JOIN workers ON id = worker
    WHERE budgets.run = the_run AND domain = the_domain;

    -- A worker gets a quarter of an equal split of what is left, and at most 1000 pages.
    SELECT least(ceil(greatest(share, 0) / (4.0 * count(*))), 1000) INTO share
    FROM workers
    WHERE run = the_run AND (id = me OR NOT is_retired);

    IF share > 0 THEN
        INSERT INTO budgets VALUES (the_run, the_domain, me, share, 0)
        ON CONFLICT (run, domain, worker) DO UPDATE SET granted = budgets.granted + share;
    END IF;
    RETURN share;
END $$ LANGUAGE plpgsql;

-- Sets the share of the global rate that worker `me` has, and returns it. A share can rise only once other workers have
-- lowered theirs, so the shares never add up to more than 1.
CREATE FUNCTION share_rate(the_run bigint, me bigint, wanted double precision) RETURNS double precision AS $$
    SELECT pg_advisory_xact_lock(hashtextextended('scrape_engine rate ' || the_run, 0));
    UPDATE workers
    SET rate_share = greatest(0, least(
        wanted,
        1 - (SELECT coalesce(sum(rate_share), 0) FROM workers WHERE run = the_run AND id <> me AND NOT is_retired)
    ))
    WHERE id = me
    RETURNING rate_share;
$$ LANGUAGE sql;
