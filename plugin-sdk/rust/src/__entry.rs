//! The support code that `#[extractor]` calls. Nothing here is part of the SDK's public interface.

/// The bindings that are generated from `wit/plugin.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        world: "checked-plugin",
        pub_export_macro: true,
        default_bindings_module: "::scrape_plugin_sdk::__entry::bindings",
    });
}

pub use bindings::export;
pub use bindings::exports::scrape::plugin::config_check::{Guest as ConfigCheck, Problem};
pub use bindings::exports::scrape::plugin::extractor::Guest as Extractor;
pub use bindings::scrape::plugin::host::{Output, Page};

/// Calls the plugin's extractor with the engine's handles, and turns its error into a message.
pub fn extract(
    function: fn(&crate::Page, &crate::Output) -> crate::Result<()>,
    page: Page,
    out: Output,
) -> Result<(), String> {
    report_panics();
    function(&crate::Page(page), &crate::Output(out)).map_err(|error| error.to_string())
}

/// Calls the plugin's config check, and converts the problems to the engine's type.
pub fn check(function: fn() -> Vec<crate::Problem>) -> Vec<Problem> {
    report_panics();
    let problems = function();
    problems.into_iter().map(|crate::Problem { path, message, help }| Problem { path, message, help }).collect()
}

/// Sends the message of any panic to the engine's log. The target has no stderr, so it would otherwise be lost.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| crate::log(crate::Level::Error, panic)));
}
