//! Exports the `start` hook.

/// The bindings for the `start-hook` interface.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:start-hook; world only-start { export scrape:plugin/start-hook@1.1.0; }",
        world: "sdk:start-hook/only-start",
        with: { "scrape:plugin/host@1.1.0": crate::__entry::host },
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_start",
        default_bindings_module: "::scrape_plugin_sdk::__entry::start::bindings",
    });
}

pub use bindings::export_start as export;
pub use bindings::exports::scrape::plugin::start_hook::*;

/// Calls the author's function with the engine's handle.
pub fn call(function: fn(&crate::Output) -> crate::Result<()>, out: Output) -> Result<(), String> {
    super::call(|| function(&crate::Output(out)))
}
