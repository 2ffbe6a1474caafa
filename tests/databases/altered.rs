//! Tests databases that a user has altered. Nothing that a user does may stop an output, or lose a record.

use rusqlite::Connection;
use serde_json::{Value, json};

use super::{StagedSite, database_outputs, query_both};
use crate::harness::{Postgres, Shop, Workspace, assert_contains_all, wait_until};

/// A shop that is crawled into SQLite and PostgreSQL, with `sku` as the key.
struct Job {
    server: Postgres,
    shop: Shop,
    workspace: Workspace,
}

impl Job {
    /// Makes a first run that has these records.
    fn new(upsert: bool, records: Value) -> Option<Self> {
        let server = Postgres::new()?;
        let shop = Shop::new();
        let workspace = shop.workspace(json!({ "key": "sku" }), json!({ "output": database_outputs(&server, upsert) }));
        let job = Self { server, shop, workspace };
        job.run(records);
        Some(job)
    }

    /// Makes a run that has these records, asserts that no output fell behind, and returns its stderr.
    #[track_caller]
    fn run(&self, records: Value) -> String {
        self.shop.put("/", &[], records);
        let stderr = self.workspace.run().stderr;
        assert!(!stderr.contains("behind"), "{stderr}");
        stderr
    }

    #[track_caller]
    fn alter_sqlite(&self, sql: &str) {
        Connection::open(self.workspace.path("out.db")).unwrap().execute_batch(sql).unwrap();
    }

    #[track_caller]
    fn alter_both(&self, sql: &str) {
        self.alter_sqlite(sql);
        self.server.execute(sql);
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Value {
        query_both(&self.workspace, &self.server, sql)
    }
}

#[test]
fn a_column_of_nulls_takes_its_first_value_under_a_view_and_keeps_what_a_user_filled_in() {
    let Some(job) = Job::new(false, json!([{ "sku": "a", "stock": null, "weight": null }])) else { return };
    job.alter_both("CREATE VIEW stocks AS SELECT sku, stock FROM item; UPDATE item SET weight = 'heavy'");

    let stderr = job.run(json!([{ "sku": "b", "stock": 7, "weight": 2 }]));
    job.run(json!([{ "sku": "c", "stock": 8, "weight": 3 }]));

    assert_contains_all(&stderr, &["item.stock stays text"]);
    let stocks = job.rows("SELECT sku, CAST(stock AS integer) FROM stocks ORDER BY 1");
    assert_eq!(stocks, json!([["a", null], ["b", 7], ["c", 8]]));
    assert_eq!(job.rows("SELECT CAST(weight AS text) FROM item ORDER BY sku"), json!([["heavy"], ["2"], ["3"]]));
}

#[test]
fn a_dropped_or_renamed_column_comes_back_and_a_users_own_column_is_left_alone() {
    let first = json!([{ "sku": "a", "price": 1, "name": "A", "size": 1, "old": 1 }, { "sku": "b", "size": "big" }]);
    let Some(job) = Job::new(true, first) else { return };
    job.alter_both(
        "ALTER TABLE item DROP COLUMN price;
         ALTER TABLE item DROP COLUMN size;
         ALTER TABLE item DROP COLUMN old;
         ALTER TABLE item RENAME COLUMN name TO label;
         ALTER TABLE item RENAME COLUMN _site TO shop;
         ALTER TABLE item ADD COLUMN note text DEFAULT 'mine';
         ALTER TABLE pages RENAME COLUMN depth TO level;
         ALTER TABLE runs DROP COLUMN cursor;
         ALTER TABLE runs DROP COLUMN kinds;
         ALTER TABLE _columns ADD COLUMN remark text",
    );

    job.run(json!([{ "sku": "c", "price": 3, "name": "C", "size": 4, "note": "theirs" }]));

    let row = job.rows("SELECT price, name, label, size, note, note_2 FROM item WHERE sku = 'c'");
    assert_eq!(row, json!([[3, "C", null, 4, "mine", "theirs"]]));
    assert_eq!(job.rows("SELECT sku FROM item ORDER BY 1"), json!([["a"], ["b"], ["c"]]));
    assert_eq!(job.rows("SELECT depth FROM pages WHERE run = 2"), json!([[0]]));
    assert_eq!(job.rows("SELECT count(*) FROM pages"), json!([[2]]));
}

#[test]
fn a_column_that_is_dropped_during_a_crawl_comes_back() {
    let Some(server) = Postgres::new() else { return };
    let StagedSite { site, first_gate, second_gate } = StagedSite::new();
    let workspace = Workspace::new(&site.url("/"), json!({ "output": database_outputs(&server, false) }));
    let process = workspace.start();
    wait_until("rows arrive in PostgreSQL", || server.execute("SELECT to_regclass('record')") != "\n");
    let find_table = "SELECT name FROM sqlite_schema WHERE name = 'record'";
    wait_until("rows arrive in SQLite", || !workspace.sqlite("out.db", find_table).is_empty());

    let drop_column = "ALTER TABLE record DROP COLUMN title";
    server.execute(drop_column);
    Connection::open(workspace.path("out.db")).unwrap().execute_batch(drop_column).unwrap();
    first_gate.open();
    second_gate.open();
    process.expect(0);

    let sql = "SELECT count(*) AS n, count(DISTINCT _url) FROM record";
    assert_eq!(query_both(&workspace, &server, sql), json!([[300, 300]]));
    assert_eq!(query_both(&workspace, &server, "SELECT title FROM record WHERE title = '6'"), json!([["6"]]));
}

#[test]
fn a_value_that_a_retyped_column_refuses_goes_to_a_text_column() {
    let Some(job) = Job::new(false, json!([{ "sku": "a", "price": 1, "name": "A", "day": null }])) else { return };
    job.server.execute(
        "ALTER TABLE item ALTER price TYPE integer, ALTER name TYPE varchar(3), ALTER day TYPE date USING NULL",
    );

    let stderr = job.run(json!([
        { "sku": "b", "price": 2.5, "name": "B", "day": "2026-01-02" },
        { "sku": "c", "price": 3, "name": "Too long", "day": "soon" },
    ]));
    job.run(json!([{ "sku": "d", "price": 4, "name": "D" }]));

    assert_contains_all(&stderr, &["the table item refuses some values"]);
    let sql = "SELECT price, price_text, name, name_text, day, day_text FROM item WHERE _run > 1 ORDER BY sku";
    assert_eq!(job.server.execute(sql), "|2.5|B||2026-01-02|\n3|||Too long||soon\n4||D|||\n");
}

#[test]
fn rows_that_break_a_users_constraint_are_kept_aside_and_the_others_are_written() {
    let Some(job) = Job::new(true, json!([{ "sku": "negative", "price": 1, "name": "first" }])) else { return };
    let mut rng = fastrand::Rng::with_seed(1);
    let incompressible: String = (0..9000).map(|_| rng.alphanumeric()).collect();
    job.alter_both("CREATE UNIQUE INDEX one_name ON item (name)");
    job.server.execute(
        "ALTER TABLE item ADD CHECK (price >= 0), ALTER price SET NOT NULL;
         CREATE TABLE prices (price numeric PRIMARY KEY);
         INSERT INTO prices VALUES (-1), (1);
         ALTER TABLE item ADD FOREIGN KEY (price) REFERENCES prices DEFERRABLE INITIALLY DEFERRED;
         ALTER TABLE pages ADD CHECK (run < 2)",
    );
    // SQLite cannot add these constraints to a table, so its users write triggers.
    job.alter_sqlite(
        "CREATE TRIGGER checks BEFORE INSERT ON item BEGIN
             SELECT RAISE(ABORT, 'no price') WHERE NEW.price IS NULL;
             SELECT RAISE(FAIL, 'too long') WHERE length(NEW.name) > 100;
             SELECT RAISE(ROLLBACK, 'unknown price') WHERE NEW.price <> 1;
         END;
         CREATE TRIGGER no_pages BEFORE INSERT ON pages BEGIN SELECT * FROM missing_table; END",
    );
    let mut records: Vec<Value> = (0..100).map(|sku| json!({ "sku": format!("{sku}"), "price": 1 })).collect();
    records[3] = json!({ "sku": "negative", "price": -1 });
    records[20] = json!({ "sku": "null", "price": null });
    records[21] = json!({ "sku": "repeated", "price": 1, "name": "first" });
    records[60] = json!({ "sku": "foreign", "price": 2 });
    records[99] = json!({ "sku": "long", "price": 1, "name": incompressible });

    let stderr = job.run(records.into());
    job.run(json!([{ "sku": "later", "price": 1 }]));

    assert_eq!(stderr.matches("the table item refuses some rows, which are kept in the table _rejected").count(), 2);
    // The row that the refused record would have replaced is still there.
    assert_eq!(job.rows("SELECT _run, count(*) FROM item GROUP BY 1 ORDER BY 1"), json!([[1, 1], [2, 95], [3, 1]]));
    let rejected = job.rows("SELECT data FROM _rejected WHERE _run = 2 AND kind = 'item' AND reason <> '' ORDER BY 1");
    let mut skus = Vec::new();
    for row in rejected.as_array().unwrap() {
        let record: Value = serde_json::from_str(row[0].as_str().unwrap()).unwrap();
        skus.push(record["sku"].clone());
    }
    assert_eq!(skus, ["foreign", "long", "negative", "null", "repeated"]);
    assert_eq!(job.rows("SELECT _run FROM _rejected WHERE kind IS NULL ORDER BY 1"), json!([[2], [3]]));
}

#[test]
fn the_engines_own_tables_can_be_dropped_without_losing_or_repeating_a_record() {
    let Some(job) = Job::new(false, json!([{ "sku": "a", "price": 1 }])) else { return };
    job.alter_both("CREATE TABLE backup AS SELECT * FROM item; DROP VIEW failures");
    let mut expected = vec![json!([1, 1])];

    for tables in ["_columns", "runs", "pages", "runs pages", "runs _columns"] {
        for table in tables.split(' ') {
            job.alter_sqlite(&format!("DROP TABLE {table}"));
            job.server.execute(&format!("DROP TABLE {table} CASCADE"));
        }
        let run = expected.len() + 1;
        job.run(json!([{ "sku": "a", "price": run }]));

        expected.push(json!([run, run]));
        assert_eq!(job.rows("SELECT _run, price FROM item ORDER BY 1"), json!(expected), "{tables}");
        assert_eq!(job.rows("SELECT max(run) FROM pages JOIN runs USING (run)"), json!([[run]]), "{tables}");
    }
    assert_eq!(job.rows("SELECT count(*) FROM backup"), json!([[1]]));
}

#[test]
fn dropping_runs_does_not_let_a_crawl_overwrite_the_rows_of_another() {
    let Some(job) = Job::new(false, json!([{ "sku": "a" }])) else { return };
    job.alter_both("DROP TABLE runs");

    job.shop.put("/", &[], json!([{ "sku": "b" }]));
    job.workspace.run_command("run job.toml --set name=second --set state=second", 0);
    job.run(json!([{ "sku": "c" }]));

    assert_eq!(job.rows("SELECT _run, sku FROM item ORDER BY 1"), json!([[1, "a"], [2, "b"], [3, "c"]]));
}

#[test]
fn a_table_of_runs_that_refuses_rows_is_replaced_by_a_copy() {
    let Some(job) = Job::new(false, json!([{ "sku": "a" }])) else { return };
    job.alter_both("CREATE UNIQUE INDEX one_run_each ON runs (crawl)");

    let stderr = job.run(json!([{ "sku": "b" }]));
    job.run(json!([{ "sku": "c" }]));

    assert_contains_all(&stderr, &["go to runs_2 from now on"]);
    let rows = job.rows("SELECT run, sku FROM item JOIN runs_2 ON run = _run WHERE ending = 'complete' ORDER BY 1");
    assert_eq!(rows, json!([[1, "a"], [2, "b"], [3, "c"]]));
}

#[test]
fn a_users_own_sqlite_database_gains_tables_and_keeps_its_settings() {
    let shop = Shop::new();
    shop.put("/", &[], json!([{ "sku": "a" }]));
    let workspace = shop.workspace(json!({}), json!({ "output": [{ "path": "shop.db" }] }));
    let application = Connection::open(workspace.path("shop.db")).unwrap();
    let setup = "
        PRAGMA user_version = 12;
        PRAGMA application_id = 34;
        CREATE TABLE ITEM (mine);
        CREATE TABLE _columns (mine);
        CREATE TABLE runs (run, mine);
        CREATE VIEW pages AS SELECT * FROM runs;
        INSERT INTO ITEM VALUES ('kept')";
    application.execute_batch(setup).unwrap();

    workspace.run();
    workspace.run();

    // The application's open connection is still to the same file.
    let count: i64 = application.query_row("SELECT count(*) FROM item_2", [], |row| row.get(0)).unwrap();
    assert_eq!(count, 2);
    assert_eq!(workspace.sqlite("shop.db", "SELECT * FROM item"), [json!(["kept"])]);
    let settings = "SELECT * FROM pragma_journal_mode, pragma_user_version, pragma_application_id";
    assert_eq!(workspace.sqlite("shop.db", settings), [json!(["delete", 12, 34])]);
    assert_eq!(workspace.shell("ls shop.db*"), "shop.db\n");
}

#[test]
fn a_file_that_is_no_database_is_moved_aside_but_a_users_damaged_database_is_not() {
    let shop = Shop::new();
    shop.put("/", &[], json!([{ "sku": "a" }]));
    let workspace = shop.workspace(json!({}), json!({}));
    workspace.run();
    workspace.write("notes.db", "my notes");
    let damage = "CREATE TABLE mine (x); PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = 'CREATE nonsense'";
    Connection::open(workspace.path("damaged.db")).unwrap().execute_batch(damage).unwrap();

    workspace.run_command("export job.toml --to notes.db", 0);
    let stderr = workspace.run_command("export job.toml --to damaged.db", 1).stderr;

    assert_eq!(workspace.read("notes.db.kept"), "my notes");
    assert_contains_all(&stderr, &["damaged.db", "malformed"]);
    assert_eq!(workspace.shell("ls damaged.db*"), "damaged.db\n");
}

#[test]
fn a_database_that_lacks_the_indexes_on_runs_gains_them() {
    let Some(job) = Job::new(false, json!([{ "sku": "a" }])) else { return };
    // The first release made no index on `_run`.
    job.alter_both("DROP INDEX item_by_run; DROP INDEX pages_by_run");

    job.run(json!([{ "sku": "a" }]));
    job.run(json!([{ "sku": "a" }]));

    for (table, column) in [("item", "_run"), ("pages", "run")] {
        let explain = format!("DELETE FROM {table} WHERE {column} = 4");
        let plan = json!(job.workspace.sqlite("out.db", &format!("EXPLAIN QUERY PLAN {explain}"))).to_string();
        assert_contains_all(&plan, &["SEARCH", &format!("{table}_by_run ")]);
        let plan = job.server.execute(&format!("SET enable_seqscan = off; EXPLAIN {explain}"));
        assert_contains_all(&plan, &[&format!("{table}_by_run ")]);
    }
    assert_eq!(job.server.execute("SELECT count(*) FROM pg_indexes WHERE tablename = 'item'"), "2\n");
    assert_eq!(job.workspace.sqlite("out.db", "SELECT count(*) FROM pragma_index_list('item')"), [json!([2])]);
}
