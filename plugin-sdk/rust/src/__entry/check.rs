//! Exports a function that checks the config.

/// The bindings for the `config-check` interface.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:config-check; world only-check { export scrape:plugin/config-check@1.1.0; }",
        world: "sdk:config-check/only-check",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_check",
        default_bindings_module: "::scrape_plugin_sdk::__entry::check::bindings",
    });
}

pub use bindings::export_check as export;
pub use bindings::exports::scrape::plugin::config_check::*;

/// Calls the author's function, and converts the problems to the engine's type.
pub fn call(function: fn() -> Vec<crate::Problem>) -> Vec<Problem> {
    super::report_panics();
    let problems = function();
    problems.into_iter().map(|crate::Problem { path, message, help }| Problem { path, message, help }).collect()
}
