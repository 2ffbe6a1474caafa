//! Exports the `failed` hook.

/// The bindings for the `failure-hook` interface.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:failure-hook; world only-failed { export scrape:plugin/failure-hook@1.1.0; }",
        world: "sdk:failure-hook/only-failed",
        with: { "scrape:plugin/host@1.1.0": crate::__entry::host },
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_failed",
        default_bindings_module: "::scrape_plugin_sdk::__entry::failed::bindings",
    });
}

pub use bindings::export_failed as export;
pub use bindings::exports::scrape::plugin::failure_hook::*;

use crate::hooks;

/// Calls the author's function with the failure and the engine's handle.
pub fn call(
    function: fn(&hooks::Failure, &crate::Output) -> crate::Result<()>,
    failure: Failure,
    out: Output,
) -> Result<(), String> {
    let Failure { url, error, status, context } = failure;
    let failure = hooks::Failure { url, error, status, context: hooks::parse_context(context) };
    super::call(|| function(&failure, &crate::Output(out)))
}
