//! What `#[extractor]` expands to. Nothing here is part of the SDK's public interface.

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

pub fn extract(
    function: fn(&crate::Page, &crate::Output) -> crate::Result<()>,
    page: Page,
    out: Output,
) -> Result<(), String> {
    report_panics();
    function(&crate::Page(page), &crate::Output(out)).map_err(|error| error.to_string())
}

pub fn check(function: fn() -> Vec<crate::Problem>) -> Vec<Problem> {
    report_panics();
    function().into_iter().map(|crate::Problem { path, message, help }| Problem { path, message, help }).collect()
}

/// The target has no stderr, so a panic's message would be lost.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| crate::log(crate::Level::Error, panic)));
}
