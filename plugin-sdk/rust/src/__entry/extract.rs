//! Exports `extract`.

/// The bindings for the `extractor` interface.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:extractor; world only-extract { export scrape:plugin/extractor@1.1.0; }",
        world: "sdk:extractor/only-extract",
        with: { "scrape:plugin/host@1.1.0": crate::__entry::host },
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_extract",
        default_bindings_module: "::scrape_plugin_sdk::__entry::extract::bindings",
    });
}

pub use bindings::export_extract as export;
pub use bindings::exports::scrape::plugin::extractor::*;

/// Calls the author's function with the engine's handles.
pub fn call(
    function: fn(&crate::Page, &crate::Output) -> crate::Result<()>,
    page: Page,
    out: Output,
) -> Result<(), String> {
    super::call(|| function(&crate::Page(page), &crate::Output(out)))
}
