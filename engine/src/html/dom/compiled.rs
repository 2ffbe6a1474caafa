//! Plugins start afresh on each page, so what they ask to have compiled is kept here instead.

use std::collections::HashMap;
use std::rc::Rc;

const MAX_KEPT: usize = 512;

pub struct Compiled<T>(HashMap<String, Rc<T>>);

impl<T> Default for Compiled<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Compiled<T> {
    pub fn get(&mut self, source: &str, compile: impl FnOnce() -> Result<T, String>) -> Result<Rc<T>, String> {
        if let Some(kept) = self.0.get(source) {
            return Ok(Rc::clone(kept));
        }
        let compiled = Rc::new(compile()?);
        if self.0.len() >= MAX_KEPT {
            self.0.clear();
        }
        Ok(Rc::clone(self.0.entry(source.to_owned()).or_insert(compiled)))
    }
}
