//! Loads plugins, and runs each call in a fresh WebAssembly instance with limits on its time and memory. Only this
//! crate uses wasmtime.
//!
//! A call that fails gives nothing: its records and requests are dropped, while those of other plugins are kept.

mod binary;
mod cache;
mod call;
mod call_slots;
mod canary;
mod elements;
mod output_capture;
mod page;
mod plugin;
mod plugin_set;
mod results;
mod runtime;
mod sandbox;
mod source;
mod time_budget;
mod wasi;

pub use binary::{FIRST_WIT, WIT, WasmInfo};
pub use plugin::{CallMode, Plugin};
pub use plugin_set::{PluginSet, Slot};
pub use results::{Extraction, FollowUp};
pub use sandbox::{MAX_SPARE_THREADS, Sandbox, thread_builder};
pub use source::Source;

// This generates `CheckedPlugin`, and the modules `scrape` and `exports`, from `wit/plugin.wit`.
wasmtime::component::bindgen!({
    world: "checked-plugin",
    imports: { default: trappable },
});
