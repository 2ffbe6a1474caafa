//! Which table holds each kind, and which column each field. The database keeps this itself, in `_columns`.
//!
//! A name that cannot be used as it is gets another, and a value that its column cannot hold gets another column.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use super::sql::{Database, quoted};
use crate::output::columns::EXTRA;
use scrape_core::model::fields::{Cell, Type};

/// A row of PostgreSQL's must fit in 8KB, with 18 bytes for each long value.
const MAX_COLUMNS: usize = 400;
const MAX_TABLES: usize = 200;
/// PostgreSQL keeps 63 bytes of a name, and a suffix may be added.
const MAX_NAME_BYTES: usize = 52;
const SYSTEM_COLUMNS: [&str; 8] = ["cmax", "cmin", "ctid", "oid", "rowid", "tableoid", "xmax", "xmin"];
const TYPES: [(Type, &str); 7] = [
    (Type::Null, "null"),
    (Type::Boolean, "boolean"),
    (Type::Integer, "integer"),
    (Type::Real, "real"),
    (Type::Text, "text"),
    (Type::Json, "json"),
    (Type::Timestamp, "timestamp"),
];

/// What `_columns` calls the engine's own tables. No kind can be named so.
const OWN: &str = "";

pub struct Schema {
    pub runs: String,
    pub pages: String,
    pub tables: HashMap<String, Table>,
    /// In lower case, since SQLite tells no names apart by case.
    taken: HashSet<String>,
}

#[derive(Default)]
pub struct Table {
    pub name: String,
    pub columns: Vec<(String, Type)>,
    /// The places of each field's columns.
    fields: HashMap<String, Vec<usize>>,
}

fn label(kind: Type) -> &'static str {
    TYPES.iter().find(|(known, _)| *known == kind).map_or("", |(_, label)| label)
}

fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut stem = wanted.replace(char::is_control, "_");
    stem.truncate(stem.floor_char_boundary(MAX_NAME_BYTES));
    if stem.is_empty() || stem.to_ascii_lowercase().starts_with("sqlite_") {
        stem.insert(0, 'x');
    }
    let mut names = [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
    names.find(|name| !is_taken(&name.to_lowercase())).unwrap_or_default()
}

fn register(database: &mut dyn Database, row: [&str; 5]) -> Result<()> {
    // As JSON, any name can be stored.
    let [kind, field] = [row[0], row[1]].map(|name| serde_json::Value::from(name).to_string());
    let row = [kind.into(), field.into(), row[2].into(), row[3].into(), row[4].into()];
    database.query("INSERT INTO _columns VALUES ($1, $2, $3, $4, $5)", &row).map(drop)
}

impl Schema {
    /// Must be called in a transaction.
    pub fn load(database: &mut dyn Database) -> Result<Self> {
        database.execute(
            "CREATE TABLE IF NOT EXISTS _columns (kind text, field text, table_name text, column_name text, type text)",
        )?;
        let taken = database.names()?.iter().map(|name| name.to_lowercase()).collect();
        let mut schema = Self { runs: String::new(), pages: String::new(), tables: HashMap::new(), taken };
        for row in database
            .query("SELECT kind, field, table_name, column_name, type FROM _columns ORDER BY type = 'text'", &[])?
        {
            let [kind, field, table_name, column, label] = &row[..] else { continue };
            match (serde_json::from_str::<String>(kind)?, serde_json::from_str::<String>(field)?) {
                // A user may have dropped it.
                _ if !schema.taken.contains(&table_name.to_lowercase()) => {
                    database.query("DELETE FROM _columns WHERE table_name = $1", &[(&**table_name).into()])?;
                }
                (kind, field) if kind == OWN && field == "runs" => schema.runs = quoted(table_name),
                (kind, field) if kind == OWN && field == "pages" => schema.pages.clone_from(table_name),
                (kind, field) => {
                    let table = schema
                        .tables
                        .entry(kind)
                        .or_insert_with(|| Table { name: table_name.clone(), ..Table::default() });
                    table.fields.entry(field).or_default().push(table.columns.len());
                    table.columns.push((
                        column.clone(),
                        TYPES.iter().find(|(_, known)| known == label).map_or(Type::Text, |(kind, _)| *kind),
                    ));
                }
            }
        }
        schema.create_own_tables(database)?;
        Ok(schema)
    }

    fn claim(&mut self, wanted: &str) -> String {
        let name = free_name(wanted, |name| self.taken.contains(name));
        self.taken.insert(name.to_lowercase());
        name
    }

    fn create_own_tables(&mut self, database: &mut dyn Database) -> Result<()> {
        let [time, json] = [Type::Timestamp, Type::Json].map(|kind| database.type_name(kind));
        if self.runs.is_empty() {
            let name = self.claim("runs");
            self.runs = quoted(&name);
            database.execute(&format!(
                "CREATE TABLE {} (run bigint PRIMARY KEY, crawl text, number bigint, started_at {time}, finished_at {time}, \
                 ending text, fetched bigint, failed bigint, records bigint, id text UNIQUE, kinds text, cursor text)",
                self.runs
            ))?;
            register(database, [OWN, "runs", &name, "", ""])?;
        }
        if self.pages.is_empty() {
            self.pages = self.claim("pages");
            let [pages, index, failures] =
                [self.pages.clone(), self.claim("pages_by_run"), self.claim("failures")].map(|name| quoted(&name));
            database.execute(&format!(
                "CREATE TABLE {pages} (run bigint, url text, final_url text, status integer, depth bigint, parent text, \
                 attempts bigint, redirects {json}, content_type text, bytes bigint, elapsed_ms bigint, fetched_at {time}, \
                 error text, detail text)"
            ))?;
            database.execute(&format!("CREATE INDEX {index} ON {pages} (run)"))?;
            database.execute(&format!("CREATE VIEW {failures} AS SELECT * FROM {pages} WHERE error IS NOT NULL"))?;
            register(database, [OWN, "pages", &self.pages, "", ""])?;
        }
        Ok(())
    }

    /// The kind whose table holds this one. Past the limit, all new kinds share one.
    pub fn home<'a>(&mut self, database: &mut dyn Database, kind: &'a str) -> Result<&'a str> {
        let kind = if self.tables.len() < MAX_TABLES || self.tables.contains_key(kind) { kind } else { "other" };
        if !self.tables.contains_key(kind) {
            let name = self.claim(kind);
            let (table, index) = (quoted(&name), quoted(&self.claim(&format!("{name}_by_key"))));
            database.execute(&format!("CREATE TABLE {table} (_run bigint, _site text, _key text)"))?;
            database.execute(&format!("CREATE INDEX {index} ON {table} (_key, _site, _run)"))?;
            self.tables.insert(kind.to_owned(), Table { name, ..Table::default() });
        }
        Ok(kind)
    }
}

impl Table {
    /// The place of a column that can hold this value, which is made if need be. None if the table is full.
    pub fn place_for(
        &mut self,
        database: &mut dyn Database,
        kind: &str,
        field: &str,
        cell: Cell,
    ) -> Result<Option<usize>> {
        let wanted = cell.kind(field);
        let own = self.fields.get(field).map_or(&[][..], Vec::as_slice);
        let holds = |held: Type| match (held, wanted) {
            (Type::Null, _) | (_, Type::Null) | (Type::Integer, Type::Real) | (Type::Text, _) => true,
            (Type::Real, Type::Integer) => cell.fits_a_real(),
            _ => held == wanted,
        };
        if let Some(&place) = own.iter().find(|&&place| holds(self.columns[place].1)) {
            let (column, held) = &mut self.columns[place];
            if *held == Type::Null && wanted != Type::Null {
                database.retype(&self.name, column, wanted)?;
                let change = [label(wanted).into(), (&*self.name).into(), (&**column).into()];
                database.query("UPDATE _columns SET type = $1 WHERE table_name = $2 AND column_name = $3", &change)?;
                *held = wanted;
            }
            return Ok(Some(place));
        }
        if self.columns.len() >= MAX_COLUMNS && !field.starts_with('_') {
            return Ok(None);
        }
        let (name, held) =
            if own.is_empty() { (field.to_owned(), wanted) } else { (format!("{field}_text"), Type::Text) };
        let is_reserved =
            |name: &str| SYSTEM_COLUMNS.contains(&name) || (name.starts_with('_') && !field.starts_with('_'));
        let name = if is_reserved(&name.replace(char::is_control, "_").to_lowercase()) && name != EXTRA {
            format!("field_{name}")
        } else {
            name
        };
        let name = free_name(&name, |name| self.columns.iter().any(|(other, _)| other.to_lowercase() == name));
        database.execute(&format!(
            "ALTER TABLE {} ADD COLUMN {} {}",
            quoted(&self.name),
            quoted(&name),
            database.type_name(held)
        ))?;
        register(database, [kind, field, &self.name, &name, label(held)])?;
        self.fields.entry(field.to_owned()).or_default().push(self.columns.len());
        self.columns.push((name, held));
        Ok(Some(self.columns.len() - 1))
    }
}
