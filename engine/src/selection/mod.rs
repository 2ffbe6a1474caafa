//! Chooses among JSON rows, orders them and picks their fields, in the same way for `engine export` and the dashboard.

mod filter;
mod fold;
mod least;
mod lookup;
mod order;
mod search;

use std::collections::BTreeSet;
use std::rc::Rc;

use anyhow::Result;
use rusqlite::params;
use scrape_core::config::nearest;
use scrape_core::model::fields;

pub use self::filter::Filter;
pub use self::least::Least;
pub use self::order::{SortField, SortKey};
pub use self::search::Search;
use crate::output::{RowVisitor, Rows};
use crate::store::scratch::Scratch;

/// How many of the rows' fields an error lists.
const MAX_FIELDS_LISTED: usize = 30;
/// How many names are gathered for that error.
const MAX_FIELDS_GATHERED: usize = 2000;

/// Which rows are wanted, and how. The default is all rows as they are.
#[derive(Clone, Default, PartialEq)]
pub struct Selection {
    /// A row must pass all of these.
    pub filters: Vec<Filter>,
    /// A row must have these words among its values.
    pub search: Search,
    /// The fields to sort by, the most important first. Rows that are equal in them keep their order.
    pub order: Vec<SortField>,
    /// The greatest number of rows.
    pub limit: Option<u64>,
    /// The fields that each row is reduced to. If there are none, rows are left whole.
    pub fields: Vec<String>,
}

/// The error that a selection names a field which none of the rows has.
#[derive(Debug, thiserror::Error)]
#[error("there is no field `{name}`")]
pub struct UnknownField {
    name: String,
    /// What the user may have meant.
    pub advice: String,
}

impl UnknownField {
    /// Returns the error for `name`, in rows that have the `known` fields.
    pub fn new(name: &str, known: &[&str]) -> Self {
        let advice = match nearest(name, known.iter().copied()) {
            Some(similar) => format!("did you mean `{similar}`?"),
            None => format!("the fields are {}", known[..known.len().min(MAX_FIELDS_LISTED)].join(", ")),
        };
        Self { name: name.to_owned(), advice }
    }
}

/// Ends a pass over the rows early. It never reaches a caller.
#[derive(Debug, thiserror::Error)]
#[error("no more rows are needed")]
struct Enough;

/// Visits rows until `visit` returns false.
fn each_while(rows: &impl Fn(RowVisitor) -> Result<()>, mut visit: impl FnMut(&str) -> Result<bool>) -> Result<()> {
    match rows(&mut |row| if visit(row)? { Ok(()) } else { Err(Enough.into()) }) {
        Err(error) if error.is::<Enough>() => Ok(()),
        result => result,
    }
}

impl Selection {
    /// Returns the row's place in the order, or `None` if the row is not wanted.
    pub fn sort_key(&self, row: &str) -> Result<Option<SortKey>> {
        if self.filters.is_empty() && self.search.is_empty() && self.order.is_empty() {
            return Ok(Some(SortKey::default()));
        }
        let fields = fields::parse(row)?;
        let is_wanted = self.filters.iter().all(|filter| filter.passes(&fields)) && self.search.is_in_record(&fields);
        Ok(is_wanted.then(|| SortKey::new(&self.order, &fields)))
    }

    /// Returns the fields that the selection names.
    fn named_fields(&self) -> impl Iterator<Item = &str> {
        let sorted = self.order.iter().map(|field| &*field.name);
        self.filters.iter().flat_map(Filter::fields).chain(sorted).chain(self.fields.iter().map(String::as_str))
    }

    /// Fails with [`UnknownField`] if there are rows, and none of them has one of the named fields.
    pub fn check_fields(&self, rows: &impl Fn(RowVisitor) -> Result<()>) -> Result<()> {
        let mut missing: Vec<&str> = self.named_fields().collect();
        if missing.is_empty() {
            return Ok(());
        }
        let mut known = BTreeSet::new();
        each_while(rows, |row| {
            let fields = fields::parse(row)?;
            missing.retain(|name| lookup::find(&fields, name).is_none());
            for (name, _) in fields {
                if known.len() < MAX_FIELDS_GATHERED && !known.contains(&*name) {
                    known.insert(name.into_owned());
                }
            }
            Ok(!missing.is_empty())
        })?;

        match missing.first() {
            Some(name) if !known.is_empty() => {
                Err(UnknownField::new(name, &Vec::from_iter(known.iter().map(String::as_str))).into())
            }
            _ => Ok(()),
        }
    }

    /// Returns the selected rows. Sorting reads all of them at once, and uses the temporary folder instead of memory.
    pub fn apply<'a>(&'a self, rows: impl Fn(RowVisitor) -> Result<()> + 'a) -> Result<Rows<'a>> {
        let rows = Rc::new(rows);
        let selected = if self.order.is_empty() {
            let rows = Rc::clone(&rows);
            Rows::new(move |visit| self.visit_in_stored_order(&*rows, visit))
        } else {
            let sorted = self.sort(&*rows)?;
            Rows::new(move |visit| {
                sorted.each_row("SELECT json FROM sorted ORDER BY rowid", [], |row| visit(row.get_ref(0)?.as_str()?))
            })
        };
        Ok(selected.with_fields(self.fields.clone()).chosen_from(Rows::new(move |visit| rows(visit))))
    }

    fn visit_in_stored_order(&self, rows: &impl Fn(RowVisitor) -> Result<()>, visit: RowVisitor) -> Result<()> {
        let mut rows_left = self.limit.unwrap_or(u64::MAX);
        each_while(rows, |row| {
            if rows_left > 0 && self.sort_key(row)?.is_some() {
                self.visit_reduced(row, visit)?;
                rows_left -= 1;
            }
            Ok(rows_left > 0)
        })
    }

    /// Returns a database whose table `sorted` has the selected rows.
    fn sort(&self, rows: &impl Fn(RowVisitor) -> Result<()>) -> Result<Scratch> {
        let scratch = Scratch::open("CREATE TABLE row (key, json); CREATE TABLE sorted (json);")?;
        rows(&mut |row| {
            let Some(key) = self.sort_key(row)? else { return Ok(()) };
            self.visit_reduced(row, &mut |reduced| {
                scratch.execute("INSERT INTO row VALUES (?, ?)", params![key.as_bytes(), reduced])?;
                Ok(())
            })
        })?;
        let limit = self.limit.map_or(i64::MAX, |limit| limit.try_into().unwrap_or(i64::MAX));
        scratch.execute("INSERT INTO sorted SELECT json FROM row ORDER BY key, rowid LIMIT ?", [limit])?;
        Ok(scratch)
    }

    /// Visits a row with only the chosen fields. One that it lacks is null.
    fn visit_reduced(&self, row: &str, visit: RowVisitor) -> Result<()> {
        if self.fields.is_empty() {
            return visit(row);
        }
        let fields = fields::parse(row)?;
        let mut reduced = String::new();
        for name in &self.fields {
            let value = lookup::find(&fields, name).unwrap_or(fields::Cell("null"));
            fields::add_to_object(&mut reduced, name, value);
        }
        visit(&reduced)
    }
}
