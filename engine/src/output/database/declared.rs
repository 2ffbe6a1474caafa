//! Describes a table whose columns are known before it has any rows.

use scrape_core::model::fields::Type;

/// The fields that the engine adds to every record.
const ENGINE_FIELDS: [(&str, Type); 5] = [
    ("_url", Type::Text),
    ("_kind", Type::Text),
    ("_plugin", Type::Text),
    ("_plugin_hash", Type::Text),
    ("_fetched_at", Type::Timestamp),
];

/// A table that a database has from the start, so that a query works even if it finds nothing.
#[derive(Clone, Copy)]
pub struct DeclaredTable {
    /// The kind of record that it holds.
    pub kind: &'static str,
    /// The name and type of each field, without the engine's own. `Null` leaves the type to the first value.
    pub fields: &'static [(&'static str, Type)],
}

impl DeclaredTable {
    /// Returns the declared fields, and then the engine's own.
    pub(super) fn all_fields(&self) -> impl Iterator<Item = (&'static str, Type)> {
        self.fields.iter().copied().chain(ENGINE_FIELDS)
    }
}
