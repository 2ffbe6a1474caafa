//! Tests a PostgreSQL output that is shared: with the other clients of a pooler, and with a writer that freezes.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{Gate, PgBouncer, Postgres, Process, Reply, Shop, Site, Workspace, html, wait_until};

/// Emits as many records as the page's title says, each with a megabyte of text. Thirty overflow a socket's buffers.
const PLUGIN: &str = "function extract(page, out) {
  for (let n = 0; n < Number(page.textOf('title')); n++) out.emit('item', { n, text: 'x'.repeat(1e6) });
}";

/// Makes every insert into `item` wait for as long as the table `hold` has a row.
const HOLD_INSERTS: &str = "
    CREATE TABLE hold AS SELECT 1 AS x;
    CREATE FUNCTION wait() RETURNS trigger AS $$ BEGIN
        WHILE EXISTS (SELECT FROM hold) LOOP PERFORM pg_sleep(0.01); END LOOP;
        RETURN NEW;
    END $$ LANGUAGE plpgsql;
    CREATE TRIGGER wait BEFORE INSERT ON item FOR EACH ROW EXECUTE FUNCTION wait()";

/// Counts each run's rows, and the different records among them.
const COUNT_ROWS: &str = "
    SELECT crawl, number, ending, count(*), count(DISTINCT (_url, n)) FROM item JOIN runs ON run = _run
    GROUP BY 1, 2, 3 ORDER BY 1, 2";

/// Sets up a crawl that runs [`PLUGIN`] on `site`, and writes to `output_url`.
fn crawl(name: &str, site: &Site, output_url: &str, mut config: Value) -> Workspace {
    config["name"] = name.into();
    config["plugin"] = json!([{ "path": "p.js", "timeout": "60s" }]);
    config["output"] = json!([{ "path": output_url }]);
    let workspace = Workspace::new(&site.url("/"), config);
    workspace.write("p.js", PLUGIN);
    workspace
}

/// Returns a crawl of one record, named `unrelated`, whose first run has created the tables. Inserts then wait.
fn unrelated_crawl(server: &Postgres, output_url: &str) -> (Site, Workspace) {
    let site = Site::new(|_| html("1", &[]).into());
    let workspace = crawl("unrelated", &site, output_url, json!({}));
    workspace.run();
    server.execute(HOLD_INSERTS);
    (site, workspace)
}

/// Freezes `writer` while the server works on its first row, and waits until the `COPY` has run out of data.
fn freeze_in_copy(server: &Postgres, writer: &Process) {
    let has_session = |condition: &str| {
        let sql = format!("SELECT pid FROM pg_stat_activity WHERE query LIKE 'COPY \"item\"%' AND {condition}");
        !server.rows(&sql).is_empty()
    };
    wait_until("the first row is held up", || has_session("wait_event = 'PgSleep'"));
    writer.signal(Signal::STOP);
    server.execute("DELETE FROM hold");
    wait_until("the server waits for the writer", || has_session("wait_event = 'ClientRead' AND state = 'active'"));
}

/// Freezes one crawl in a `COPY`, and asserts that another can finish, and that the first then writes each row once.
fn assert_frozen_crawl_holds_up_no_other(server: &Postgres, output_url: &str) {
    let (_site, unrelated) = unrelated_crawl(server, output_url);
    let site = Site::new(|_| html("30", &[]).into());
    let workspace = crawl("frozen", &site, output_url, json!({}));
    let frozen = workspace.start();
    freeze_in_copy(server, &frozen);

    unrelated.run();
    frozen.signal(Signal::CONT);
    frozen.expect(0);

    let expected = "frozen|1|complete|30|30\nunrelated|1|complete|1|1\nunrelated|2|complete|1|1\n";
    assert_eq!(server.execute(COUNT_ROWS), expected);
}

#[test]
fn a_crawl_that_is_frozen_between_statements_loses_the_lock() {
    let Some(server) = Postgres::new() else { return };
    let (_site, unrelated) = unrelated_crawl(&server, &server.url());
    // An update has no data to wait for, so the session is idle once the server has carried it out.
    server.execute(
        "DROP TRIGGER wait ON item; CREATE TRIGGER wait BEFORE UPDATE ON runs FOR EACH ROW EXECUTE FUNCTION wait()",
    );
    let frozen = unrelated.start();
    let count_sessions =
        |condition: &str| server.rows(&format!("SELECT pid FROM pg_stat_activity WHERE {condition}")).len();
    wait_until("the update is held up", || count_sessions("wait_event = 'PgSleep'") == 1);
    frozen.signal(Signal::STOP);
    server.execute("DELETE FROM hold");

    // No other writer has to do anything, so this also holds for one that has another role.
    wait_until("the server ends the session", || count_sessions("query LIKE 'UPDATE \"runs\"%'") == 0);
    assert_eq!(server.execute("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "0\n");
    frozen.signal(Signal::CONT);
    frozen.expect(0);

    assert_eq!(server.execute(COUNT_ROWS), "unrelated|1|complete|1|1\nunrelated|2|complete|1|1\n");
}

#[test]
fn a_crawl_that_is_frozen_in_a_copy_holds_up_no_other() {
    let Some(server) = Postgres::new() else { return };
    assert_frozen_crawl_holds_up_no_other(&server, &server.url());
}

#[test]
fn a_crawl_that_is_frozen_in_a_copy_through_pgbouncer_holds_up_no_other() {
    let Some(server) = Postgres::new() else { return };
    let Some(pooler) = PgBouncer::new(&server, 3) else { return };
    assert_frozen_crawl_holds_up_no_other(&server, &pooler.url());
}

#[test]
fn a_crawl_of_another_role_and_schema_does_not_wait_for_a_frozen_one() {
    let Some(server) = Postgres::new() else { return };
    let (small_site, _) = unrelated_crawl(&server, &server.url());
    let password = Postgres::PASSWORD;
    server.execute(&format!("CREATE ROLE guest LOGIN PASSWORD '{password}'; CREATE SCHEMA AUTHORIZATION guest"));
    let site = Site::new(|_| html("30", &[]).into());
    let workspace = crawl("frozen", &site, &server.url(), json!({}));
    let frozen = workspace.start();
    freeze_in_copy(&server, &frozen);

    crawl("guest", &small_site, &server.url().replace("engine:", "guest:"), json!({})).run();

    assert_eq!(server.execute("SELECT count(*) FROM guest.item_2"), "1\n");
}

#[test]
fn a_new_leader_delivers_the_run_although_the_old_one_is_frozen_in_a_copy() {
    let Some(server) = Postgres::new() else { return };
    unrelated_crawl(&server, &server.url());
    let gate = Gate::default();
    let site = Site::new({
        let gate = gate.clone();
        move |request| match request.path.as_str() {
            "/" => html("30", &["/last"]).into(),
            "/last" => {
                gate.wait();
                html("2", &[]).into()
            }
            _ => Reply::status(404),
        }
    });
    let workspace = crawl("shared", &site, &server.url(), json!({ "state": server.url() }));
    let old_leader = workspace.start();
    wait_until("the first page is committed", || gate.arrivals() > 0);
    freeze_in_copy(&server, &old_leader);
    gate.open();

    workspace.run();
    let expected = "shared|1|complete|32|32\nunrelated|1|complete|1|1\n";
    assert_eq!(server.execute(COUNT_ROWS), expected);

    old_leader.signal(Signal::CONT);
    old_leader.wait();
    assert_eq!(server.execute(COUNT_ROWS), expected);
}

#[test]
fn an_output_works_through_pgbouncer_and_leaves_nothing_in_its_sessions() {
    let Some(server) = Postgres::new() else { return };
    let Some(pooler) = PgBouncer::new(&server, 2) else { return };
    let shop = Shop::new();
    let config = json!({ "output": [{ "path": pooler.url(), "upsert": true }] });
    let workspace = shop.workspace(json!({ "key": "sku" }), config);
    shop.stock(&[("a", 1.5), ("b", 2.5)]);
    let mut stderr = workspace.run().stderr;

    // The second run also has a `COPY` that fails, and a column of a type that the driver does not know.
    server.execute(
        "CREATE TYPE sku AS ENUM ('a', 'b'); ALTER TABLE item ALTER sku TYPE sku USING sku::sku, ADD CHECK (price > 0)",
    );
    shop.stock(&[("a", 3.5), ("b", -1.5), ("c", 4.5)]);
    stderr += &workspace.run().stderr;

    assert!(!stderr.contains("behind"), "{stderr}");
    assert_eq!(server.execute("SELECT _key, price FROM item ORDER BY 1"), "a|3.5\nb|2.5\nc|4.5\n");
    assert_eq!(pooler.leftovers(), "");
}
