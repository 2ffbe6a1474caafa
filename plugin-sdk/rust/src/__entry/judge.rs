//! Exports the `judge` hook.

/// The bindings for the `judge-hook` interface.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:judge-hook; world only-judge { export scrape:plugin/judge-hook@1.1.0; }",
        world: "sdk:judge-hook/only-judge",
        with: { "scrape:plugin/host@1.1.0": crate::__entry::host },
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_judge",
        default_bindings_module: "::scrape_plugin_sdk::__entry::judge::bindings",
    });
}

pub use bindings::export_judge as export;
pub use bindings::exports::scrape::plugin::judge_hook::*;

use crate::hooks;

/// Calls the author's function with the engine's handle, and converts its verdict to the engine's type.
pub fn call(function: fn(&crate::Page) -> crate::Result<hooks::Verdict>, page: Page) -> Result<Verdict, String> {
    let verdict = match super::call(|| function(&crate::Page(page)))? {
        hooks::Verdict::Accept => Verdict::Accept,
        hooks::Verdict::Retry => Verdict::Retry,
        hooks::Verdict::Reject => Verdict::Reject,
    };
    Ok(verdict)
}
