-- Version 1. Every time is the server's.

CREATE SCHEMA IF NOT EXISTS scrape_engine;
CREATE TABLE version AS SELECT 1 AS number;

CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    crawl text NOT NULL,
    number bigint NOT NULL,
    -- All but its counts, which are the sum of its workers'.
    run bytea NOT NULL,
    is_replay boolean NOT NULL,
    opened_at timestamptz NOT NULL DEFAULT now(),
    -- What its workers must agree on.
    settings text NOT NULL DEFAULT '{}',
    -- The plugins in use, and a digest of each lineup so far.
    lineup text,
    lineups text[] NOT NULL DEFAULT '{}',
    -- A commit takes its number last, under this row's lock, so the numbers are in the order of visibility.
    commits bigint NOT NULL DEFAULT 0,
    committed_at timestamptz NOT NULL DEFAULT now(),
    active_ms bigint NOT NULL DEFAULT 0,
    -- Rises with anything that could give an idle worker something to do.
    version bigint NOT NULL DEFAULT 0,
    lead bigint,
    -- Set when crawling is over. The run is closed once the lead has concluded it.
    ending text,
    is_closed boolean NOT NULL DEFAULT false,
    UNIQUE (crawl, number)
) WITH (fillfactor = 50);

-- A worker's id is the epoch of all its leases: once it is retired they are void, and it must join afresh.
CREATE TABLE workers (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    name text NOT NULL,
    renewed_at timestamptz NOT NULL DEFAULT now(),
    is_retired boolean NOT NULL DEFAULT false,
    has_died boolean NOT NULL DEFAULT false,
    is_done boolean NOT NULL DEFAULT false,
    -- The run's version at which it found nothing to do.
    idle_at bigint,
    rate_share double precision NOT NULL DEFAULT 0,
    tally bytea
) WITH (fillfactor = 50);
CREATE INDEX ON workers (run);

CREATE TABLE hosts (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run bigint NOT NULL,
    name text NOT NULL,
    worker bigint,
    -- Its rows in the queue, by priority.
    queued bigint[] NOT NULL DEFAULT '{0,0,0,0}',
    has_work boolean GENERATED ALWAYS AS (queued <> '{0,0,0,0}') STORED,
    -- Whether another worker has added to them.
    has_news boolean NOT NULL DEFAULT false,
    answered_on integer[] NOT NULL DEFAULT '{}',
    paused_until timestamptz,
    slowed_to double precision,
    -- What its last holder knew, which goes stale.
    handover bytea,
    released_at timestamptz,
    fetched bigint NOT NULL DEFAULT 0,
    failed bigint NOT NULL DEFAULT 0,
    records bigint NOT NULL DEFAULT 0,
    begun bigint NOT NULL DEFAULT 0,
    -- After its worker dies, this many pages go one at a time, each marked as in hand.
    caution bigint NOT NULL DEFAULT 0,
    suspect bigint,
    is_in_hand boolean NOT NULL DEFAULT false,
    strikes bigint NOT NULL DEFAULT 0,
    UNIQUE (run, name)
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX ON hosts (run, worker) WHERE has_work;

-- Rows are inserted and deleted, and never updated.
CREATE SEQUENCE tickets;
CREATE TABLE queue (
    host bigint,
    priority smallint,
    ticket bigint DEFAULT nextval('tickets'),
    request bytea NOT NULL,
    PRIMARY KEY (host, priority, ticket)
) PARTITION BY HASH (host);

CREATE TABLE seen (host bigint, fingerprint bigint, PRIMARY KEY (host, fingerprint)) PARTITION BY HASH (host);

-- A commit spans hosts, so these are spread by their number.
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

DO $$ BEGIN
    FOR part IN 0..7 LOOP
        EXECUTE format('CREATE TABLE queue_%s PARTITION OF queue FOR VALUES WITH (MODULUS 8, REMAINDER %s)
            WITH (autovacuum_vacuum_scale_factor = 0.02)', part, part);
        EXECUTE format('CREATE TABLE seen_%s PARTITION OF seen FOR VALUES WITH (MODULUS 8, REMAINDER %s)', part, part);
        EXECUTE format('CREATE TABLE commits_%s PARTITION OF commits FOR VALUES WITH (MODULUS 8, REMAINDER %s)', part, part);
    END LOOP;
END $$;

CREATE TABLE adopted (run bigint REFERENCES runs ON DELETE CASCADE, commit bigint, hosts text[], PRIMARY KEY (run, commit));

-- Shares of max_pages. The domain '' is the whole crawl, and worker 0 stands for those before the present ones.
CREATE TABLE budgets (
    run bigint REFERENCES runs ON DELETE CASCADE,
    domain text,
    worker bigint,
    granted bigint NOT NULL,
    spent bigint NOT NULL,
    PRIMARY KEY (run, domain, worker)
);

CREATE TABLE attachments (run bigint REFERENCES runs ON DELETE CASCADE, name text, part bigint, bytes bytea, PRIMARY KEY (run, name, part));
CREATE TABLE deliveries (crawl text, output text, delivery bytea NOT NULL, PRIMARY KEY (crawl, output));
CREATE TABLE plugins (hash text PRIMARY KEY, code bytea NOT NULL);

-- Retires the workers whose leases have run out, finds a lead, and notices the end.
CREATE FUNCTION confer(the_run bigint, me bigint, lease interval, is_idle boolean, idle_since bigint) RETURNS void AS $$
DECLARE
    retired bigint;
    returned bigint := 0;
BEGIN
    UPDATE workers SET idle_at = idle_since WHERE id = me AND idle_at IS DISTINCT FROM idle_since;
    -- A worker that is committing holds its row, and one that the server's own restart cut off has not died.
    UPDATE workers SET is_retired = true, has_died = renewed_at > pg_postmaster_start_time() WHERE id IN (
        SELECT id FROM workers WHERE run = the_run AND NOT is_retired AND renewed_at < now() - lease FOR UPDATE SKIP LOCKED);
    GET DIAGNOSTICS retired = ROW_COUNT;
    IF is_idle THEN
        UPDATE budgets SET granted = spent WHERE run = the_run AND worker = me AND granted > spent;
        GET DIAGNOSTICS returned = ROW_COUNT;
    END IF;
    UPDATE runs SET version = version + 1 WHERE id = the_run AND retired + returned > 0;
    UPDATE runs SET lead = me WHERE id = the_run AND NOT is_closed
        AND NOT EXISTS (SELECT FROM workers WHERE id = runs.lead AND NOT is_retired)
        AND EXISTS (SELECT FROM workers WHERE id = me AND NOT is_retired);
    UPDATE runs SET ending = CASE WHEN EXISTS (SELECT FROM hosts WHERE run = the_run AND has_work) THEN 'max_pages' ELSE 'complete' END
        WHERE id = the_run AND ending IS NULL AND version = idle_since
        AND NOT EXISTS (SELECT FROM workers WHERE run = the_run AND NOT is_retired AND idle_at IS DISTINCT FROM idle_since);
END $$ LANGUAGE plpgsql;

-- A share of what is left of a limit. The shares of retired workers count only as far as they were spent.
CREATE FUNCTION reserve(the_run bigint, me bigint, the_domain text, most bigint) RETURNS bigint AS $$
DECLARE
    share bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtextextended('scrape_engine budget ' || the_run, 0));
    IF NOT EXISTS (SELECT FROM budgets WHERE run = the_run AND domain = the_domain) THEN
        INSERT INTO budgets SELECT the_run, the_domain, 0, 0, coalesce(sum(begun), 0) FROM hosts
            WHERE run = the_run AND (the_domain IN ('', name) OR right(name, length(the_domain) + 1) = '.' || the_domain);
    END IF;
    SELECT most - sum(CASE WHEN NOT is_retired THEN granted ELSE spent END) INTO share
        FROM budgets LEFT JOIN workers ON id = worker WHERE budgets.run = the_run AND domain = the_domain;
    SELECT least(ceil(greatest(share, 0) / (4.0 * count(*))), 1000) INTO share FROM workers WHERE run = the_run AND (id = me OR NOT is_retired);
    IF share > 0 THEN
        INSERT INTO budgets VALUES (the_run, the_domain, me, share, 0)
            ON CONFLICT (run, domain, worker) DO UPDATE SET granted = budgets.granted + share;
    END IF;
    RETURN share;
END $$ LANGUAGE plpgsql;

-- A part of the global rate. It can rise only once others have lowered theirs, so the parts never pass 1.
CREATE FUNCTION share_rate(the_run bigint, me bigint, wanted double precision) RETURNS double precision AS $$
    SELECT pg_advisory_xact_lock(hashtextextended('scrape_engine rate ' || the_run, 0));
    UPDATE workers SET rate_share = greatest(0, least(wanted,
        1 - (SELECT coalesce(sum(rate_share), 0) FROM workers WHERE run = the_run AND id <> me AND NOT is_retired)))
        WHERE id = me RETURNING rate_share;
$$ LANGUAGE sql;
