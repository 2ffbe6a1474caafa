//! A bounded cache of compiled selectors, XPath expressions or regular expressions. A plugin starts with no state on
//! each page, so it cannot keep them itself.

use std::collections::HashMap;
use std::rc::Rc;

/// A cache that has this many entries is emptied before it takes another.
const MAX_ENTRIES: usize = 512;

/// Compiled values, keyed by their source text.
pub struct CompileCache<T> {
    entries: HashMap<String, Rc<T>>,
}

impl<T> Default for CompileCache<T> {
    fn default() -> Self {
        Self { entries: HashMap::new() }
    }
}

impl<T> CompileCache<T> {
    /// Returns the cached value for `source`, or compiles and caches it. Errors are not cached.
    pub fn get_or_compile(
        &mut self,
        source: &str,
        compile: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Rc<T>, String> {
        if let Some(cached) = self.entries.get(source) {
            return Ok(Rc::clone(cached));
        }

        let compiled = Rc::new(compile(source)?);
        if self.entries.len() >= MAX_ENTRIES {
            self.entries.clear();
        }
        self.entries.insert(source.to_owned(), Rc::clone(&compiled));
        Ok(compiled)
    }
}
