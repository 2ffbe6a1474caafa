//! Brings a database's copy of one run up to date.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::schema::{Schema, Table};
use super::sql::{Database, Value, quoted};
use crate::output::columns::{self, EXTRA};
use crate::store::{Chunk, Cursor, Part, Run, Runs};
use scrape_core::config::OutputSpec;
use scrape_core::model::fields::{self, Cell, Type};
use scrape_core::model::{Key, PageEntry, Record};
use scrape_core::policy::domain::site_of;
use scrape_core::text::hex;

/// A transaction takes this many chunks at most.
const CHUNKS_AT_ONCE: usize = 8;
const PAGE_COLUMNS: &str =
    "run url final_url status depth parent attempts redirects content_type bytes elapsed_ms fetched_at error detail";

pub struct Writer {
    database: Box<dyn Database>,
    /// With the number of rows in `_columns` that it was read from. Another crawl may add to them.
    schema: Option<(Schema, Vec<Vec<String>>)>,
}

/// One transaction's view.
struct Entry<'a> {
    database: &'a mut dyn Database,
    schema: &'a mut Schema,
    spec: &'a OutputSpec,
    /// The run's number in the database, which is its own unless another crawl has that.
    run: u64,
    /// None is all.
    kinds: Option<BTreeSet<String>>,
}

impl Writer {
    pub fn new(database: Box<dyn Database>) -> Self {
        Self { database, schema: None }
    }

    /// After an error the writer must be dropped, which rolls its transaction back.
    pub fn catch_up(&mut self, runs: &dyn Runs, run: &Run, crawl: &str, spec: &OutputSpec) -> Result<()> {
        const SCHEMA_VERSION: &str = "SELECT count(*), count(nullif(type, 'null')) FROM _columns";
        let database = &mut *self.database;
        loop {
            ensure!(database.is_intact(), "it has been removed");
            database.begin()?;
            let mut schema = match self.schema.take() {
                Some((schema, version)) if version == database.query(SCHEMA_VERSION, &[])? => schema,
                _ => Schema::load(database)?,
            };
            let is_done =
                Entry { database, schema: &mut schema, spec, run: 0, kinds: None }.advance(runs, run, crawl)?;
            self.schema = Some((schema, database.query(SCHEMA_VERSION, &[])?));
            database.execute("COMMIT")?;
            if is_done {
                return Ok(());
            }
        }
    }
}

fn unhex(text: &str) -> Vec<u8> {
    (0..text.len() / 2).filter_map(|at| u8::from_str_radix(text.get(2 * at..2 * at + 2)?, 16).ok()).collect()
}

impl Entry<'_> {
    /// Returns whether there is no more for now.
    fn advance(&mut self, runs: &dyn Runs, run: &Run, crawl: &str) -> Result<bool> {
        let (table, id) = (self.schema.runs.clone(), run.id());
        let find = format!("SELECT run, cursor, kinds, ending FROM {table} WHERE id = $1");
        let mut row = self.database.query(&find, &[(&*id).into()])?.pop();
        if row.is_none() {
            let number = format!(
                "CASE WHEN $1 IN (SELECT run FROM {table}) THEN (SELECT max(run) + 1 FROM {table}) ELSE $1 END"
            );
            let sql = format!(
                "INSERT INTO {table} (run, number, crawl, started_at, id, kinds) VALUES ({number}, $1, $2, $3, $4, $5)"
            );
            let values = [
                u64::from(run.number).into(),
                crawl.into(),
                run.started_at.to_string().into(),
                (&*id).into(),
                "[]".into(),
            ];
            self.database.query(&sql, &values)?;
            row = self.database.query(&find, &[(&*id).into()])?.pop();
        }
        let Some([number, saved, its_kinds, its_ending]) = row.as_deref() else {
            anyhow::bail!("its row in {table} cannot be read")
        };
        let mut cursor = Cursor(unhex(saved));
        self.run = number.parse().with_context(|| format!("its row in {table} cannot be read"))?;
        // A run keeps the kinds that it has been given. To add another, it is written again.
        self.kinds = serde_json::from_str(its_kinds).with_context(|| format!("its row in {table} cannot be read"))?;
        self.kinds =
            self.kinds.take().zip(self.spec.kind.clone()).map(|(kinds, kind)| &kinds | &BTreeSet::from([kind]));
        let kinds = serde_json::to_string(&self.kinds)?;
        let has_other_kinds = kinds != *its_kinds;
        if has_other_kinds || !runs.holds(run.number, &cursor)? {
            self.forget_run()?;
            cursor = Cursor::default();
        }
        let mut chunks = 0;
        while chunks < CHUNKS_AT_ONCE
            && let Some(chunk) = runs.read(run.number, &cursor, &[Part::Records, Part::Pages])?
        {
            self.write(&chunk)?;
            (cursor, chunks) = (chunk.next, chunks + 1);
        }
        let finished = run.finished.filter(|_| chunks < CHUNKS_AT_ONCE);
        let (finish_reason, saved_now) = (finished.map(|(_, finish_reason)| finish_reason.name()), hex(&cursor.0));
        if saved_now != *saved || finish_reason.unwrap_or_default() != its_ending || has_other_kinds {
            let sql = format!(
                "UPDATE {table} SET cursor = $1, finished_at = $2, ending = $3, fetched = $4, failed = $5, records = $6, kinds = $7 WHERE run = $8"
            );
            let [fetched, failed, records, number] =
                [run.stats.fetched, run.stats.failed(), run.stats.records, self.run].map(Value::from);
            let finished_at = finished.map(|(at, _)| at.to_string()).into();
            self.database.query(
                &sql,
                &[saved_now.into(), finished_at, finish_reason.into(), fetched, failed, records, kinds.into(), number],
            )?;
        }
        Ok(chunks < CHUNKS_AT_ONCE)
    }

    fn forget_run(&mut self) -> Result<()> {
        let tables =
            self.schema.tables.values().map(|table| (&table.name, "_run")).chain([(&self.schema.pages, "run")]);
        for (table, column) in tables {
            self.database.query(&format!("DELETE FROM {} WHERE {column} = $1", quoted(table)), &[self.run.into()])?;
        }
        Ok(())
    }

    fn write(&mut self, chunk: &Chunk) -> Result<()> {
        if chunk.reopens {
            let sql = format!("DELETE FROM {} WHERE run = $1 AND error IS NOT NULL", quoted(&self.schema.pages));
            self.database.query(&sql, &[self.run.into()])?;
        }
        if !chunk.pages.is_empty() {
            let rows: Vec<_> = chunk.pages.iter().map(|page| page_row(self.run, page)).collect::<Result<_>>()?;
            self.database.insert(&self.schema.pages, &PAGE_COLUMNS.split(' ').collect::<Vec<_>>(), &rows)?;
        }
        let mut by_table: BTreeMap<&str, Vec<&Record>> = BTreeMap::new();
        for record in
            chunk.records.iter().filter(|record| self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&record.kind)))
        {
            by_table.entry(self.schema.home(self.database, &record.kind)?).or_default().push(record);
        }
        by_table.into_iter().try_for_each(|(kind, records)| self.write_records(kind, &records))
    }

    fn write_records(&mut self, kind: &str, records: &[&Record]) -> Result<()> {
        let table = self.schema.tables.get_mut(kind).context("a table has gone")?;
        let mut rows = Vec::with_capacity(records.len());
        for record in records {
            rows.push(record_row(self.database, table, kind, self.run, record)?);
        }
        for row in &mut rows {
            row.resize(3 + table.columns.len(), Value::Null);
        }
        // Only earlier runs' rows give way, so a key that is null or repeated overwrites nothing of its own run.
        for some in rows.chunks(400).filter(|_| self.spec.upsert) {
            let pairs: Vec<String> = (1..=some.len()).map(|at| format!("(${}, ${})", 2 * at, 2 * at + 1)).collect();
            let keys = some.iter().flat_map(|row| [row[2].clone(), row[1].clone()]);
            let sql = format!(
                "DELETE FROM {} WHERE _run < $1 AND (_key, _site) IN (SELECT * FROM (VALUES {}) AS keys)",
                quoted(&table.name),
                pairs.join(", ")
            );
            self.database.query(&sql, &[self.run.into()].into_iter().chain(keys).collect::<Vec<_>>())?;
        }
        let columns: Vec<&str> =
            ["_run", "_site", "_key"].into_iter().chain(table.columns.iter().map(|(name, _)| &**name)).collect();
        self.database.insert(&table.name, &columns, &rows)
    }
}

fn value(cell: Cell<'_>, held: Type) -> Result<Value<'_>> {
    Ok(match held {
        _ if cell.0 == "null" => Value::Null,
        Type::Boolean => Value::Boolean(cell.0 == "true"),
        Type::Integer | Type::Real => {
            cell.0.parse().map(Value::Integer).or_else(|_| cell.0.parse().map(Value::Real))?
        }
        // jsonb refuses this escape.
        Type::Json if cell.0.contains("\\u0000") => {
            cell.0.split("\\\\").map(|part| part.replace("\\u0000", "\\ufffd")).collect::<Vec<_>>().join("\\\\").into()
        }
        Type::Null | Type::Text | Type::Json | Type::Timestamp => Value::Text(cell.text()),
    })
}

fn record_row<'a>(
    database: &mut dyn Database,
    table: &mut Table,
    kind: &str,
    run: u64,
    record: &'a Record,
) -> Result<Vec<Value<'a>>> {
    let (fields, mut extra) = (fields::of(&record.json)?, String::new());
    let url = fields::url_in(&fields);
    let key = match &record.key {
        Key::Text(key) => Some(key.clone()),
        Key::Unset => Some(Key::from_position(&url, record.place)),
        Key::Null => None,
    };
    let mut row = vec![run.into(), site_of(&url).to_owned().into(), key.into()];
    let mut put = |place: usize, value| {
        row.resize(row.len().max(4 + place), Value::Null);
        row[3 + place] = value;
    };
    for (name, cell) in &fields {
        match table.place_for(database, kind, name, *cell)? {
            Some(place) => put(place, value(*cell, table.columns[place].1)?),
            None => columns::add_to_object(&mut extra, name, *cell),
        }
    }
    if !extra.is_empty()
        && let Some(place) = table.place_for(database, kind, EXTRA, Cell(&extra))?
    {
        put(place, value(Cell(&extra), Type::Json)?.text().map(Cow::into_owned).into());
    }
    Ok(row)
}

fn page_row(run: u64, page: &PageEntry) -> Result<Vec<Value<'_>>> {
    Ok(vec![
        run.into(),
        (&*page.url).into(),
        (&*page.final_url).into(),
        page.status.map(u64::from).into(),
        u64::from(page.depth).into(),
        page.parent.as_deref().into(),
        u64::from(page.attempts).into(),
        serde_json::to_string(&page.redirects)?.into(),
        page.content_type.as_deref().into(),
        page.bytes.into(),
        page.elapsed_ms.into(),
        page.fetched_at.to_string().into(),
        page.error.map(<&str>::from).into(),
        page.detail.as_deref().into(),
    ])
}
