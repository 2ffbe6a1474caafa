//! Removes the earlier versions of known pages that no run needs any longer.

use std::collections::HashSet;

use anyhow::Result;

use crate::store::{Part, Runs, Table};

/// How many versions one statement removes.
const VERSIONS_PER_DELETE: usize = 1000;

/// Removes the records and links of each version that a later one has replaced, unless a kept run refers to it.
pub fn forget_replaced(runs: &dyn Runs) -> Result<()> {
    let tables = runs.tables();
    let mut unneeded = HashSet::new();
    tables.scan::<()>(Table::Replaced, |rows| {
        unneeded.extend(rows.into_iter().map(|(version, ())| version));
        Ok(())
    })?;

    for number in runs.numbers()? {
        if unneeded.is_empty() {
            break;
        }
        runs.each_chunk(number, &[Part::References], |chunk| {
            for version in &chunk.reused_versions {
                unneeded.remove(version);
            }
            Ok(())
        })?;
    }

    for versions in Vec::from_iter(unneeded).chunks(VERSIONS_PER_DELETE) {
        // The list of replaced versions comes last, so that an interrupted removal is tried again.
        for table in [Table::Records, Table::Graph, Table::Replaced] {
            tables.remove(table, versions)?;
        }
    }
    Ok(())
}
