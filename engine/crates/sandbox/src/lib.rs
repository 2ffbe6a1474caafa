//! Loads plugins, and runs each call in a fresh WebAssembly instance with limits on its time and memory. Only this
//! crate uses wasmtime.
//!
//! A call that fails gives nothing: its records and requests are dropped, while those of other plugins are kept.

mod binary;
mod builtins;
mod cache;
mod call;
mod call_slots;
mod canary;
mod chain;
mod component;
mod elements;
mod forms;
mod function;
mod hooks;
mod host_functions;
mod output_capture;
mod page;
mod plugin;
mod plugin_set;
mod record;
mod results;
mod runtime;
mod sandbox;
mod script;
mod source;
mod time_budget;
mod versions;
mod wasi;

pub use binary::{WIT, WasmInfo};
pub use chain::{Calls, Chain, PluginOutput, ScopeCheck};
pub use function::Function;
pub use hooks::{Attempt, FailedRequest, Headers, Link};
pub use plugin::{CallMode, Plugin};
pub use plugin_set::{FailedVersion, PluginSet, PluginState, Slot, Slots};
pub use results::{Extraction, FollowUp};
pub use sandbox::{MAX_SPARE_THREADS, Sandbox, thread_builder};
pub use source::Source;

// This generates `FullPlugin`, and the modules `scrape` and `exports`, from `wit/plugin.wit`.
wasmtime::component::bindgen!({
    world: "full-plugin",
    imports: { default: trappable },
});
