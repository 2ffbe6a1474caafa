//! Exports the `transform` hook.

/// The bindings for the `transform-hook` interface.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:transform-hook; world only-transform { export scrape:plugin/transform-hook@1.1.0; }",
        world: "sdk:transform-hook/only-transform",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_transform",
        default_bindings_module: "::scrape_plugin_sdk::__entry::transform::bindings",
    });
}

pub use bindings::export_transform as export;
pub use bindings::exports::scrape::plugin::transform_hook::*;

use crate::hooks::Record;

/// Calls the author's function on each of a page's records, and returns the JSON of those that take their places.
pub fn call<Records: IntoIterator<Item = Record>>(
    function: fn(Record) -> crate::Result<Records>,
    records: Vec<String>,
) -> Vec<Result<Vec<String>, String>> {
    let transform_one = |json: &str| {
        let mut replacements = Vec::new();
        for mut record in function(serde_json::from_str(json)?)? {
            // The engine ignores these, and would have to write the record again without them.
            record.retain(|name, _| !name.starts_with('_'));
            replacements.push(serde_json::to_string(&record)?);
        }
        Ok(replacements)
    };
    records.iter().map(|json| super::call(|| transform_one(json))).collect()
}
