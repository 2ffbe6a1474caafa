//! The support code that `#[extractor]` and `#[hook]` call. Nothing here is part of the SDK's public interface.
//!
//! Each exported interface has a module and a world of its own, so that a plugin exports only what its author has
//! written. Each module has the interface's `Guest` trait, an `export!` macro, and a `call` that runs the author's
//! function.

/// The bindings for the engine's imports, which are generated from `wit/plugin.wit`.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:imports; world imports { import scrape:plugin/host@1.1.0; }",
        world: "sdk:imports/imports",
        generate_all,
    });
}

pub mod check;
pub mod extract;
pub mod failed;
pub mod filter_link;
pub mod judge;
pub mod prepare;
pub mod start;
pub mod transform;

pub use bindings::scrape::plugin::host;

/// Runs one of the author's functions, and turns its error into a message.
fn call<T>(function: impl FnOnce() -> crate::Result<T>) -> Result<T, String> {
    report_panics();
    function().map_err(|error| error.to_string())
}

/// Sends the message of any panic to the engine's log. The target has no stderr, so it would otherwise be lost.
fn report_panics() {
    std::panic::set_hook(Box::new(|panic| crate::log(crate::Level::Error, panic)));
}
