//! Exceptions to how two runs are compared, for records that come from look-ups and not from pages.
//!
//! The caller supplies them, so that a comparison needs no knowledge of any particular producer.

/// What a comparison must know about the records of one producer, such as the survey.
#[derive(Clone, Copy)]
pub struct DiffRules {
    /// The `_plugin` field of the records that these rules are for.
    pub plugin: &'static str,
    /// The kinds whose records differ on every run, and so never count as changes.
    pub volatile_kinds: &'static [&'static str],
    /// The kind of record that a failed look-up leaves. While a site has one, its missing records may not be gone.
    pub failure_kind: &'static str,
}

impl DiffRules {
    /// Returns whether the records of this plugin and kind are left out of comparisons.
    pub fn is_volatile(&self, plugin: &str, kind: &str) -> bool {
        plugin == self.plugin && self.volatile_kinds.contains(&kind)
    }
}
