//! Exports the `prepare` hook.

/// The bindings for the `prepare-hook` interface.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:prepare-hook; world only-prepare { export scrape:plugin/prepare-hook@1.1.0; }",
        world: "sdk:prepare-hook/only-prepare",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_prepare",
        default_bindings_module: "::scrape_plugin_sdk::__entry::prepare::bindings",
    });
}

pub use bindings::export_prepare as export;
pub use bindings::exports::scrape::plugin::prepare_hook::*;

use crate::hooks;

/// Calls the author's function with the request, and returns the headers to add.
pub fn call(
    function: fn(&hooks::Attempt) -> crate::Result<hooks::Headers>,
    request: Attempt,
) -> Result<Vec<(String, String)>, String> {
    let Attempt { url, method, body, headers, context, now, unix_millis } = request;
    super::call(|| {
        let context = hooks::parse_context(context);
        function(&hooks::Attempt { url, method, body, headers, context, now, unix_millis })
    })
}
