//! Provides WASI, which the runtimes of other languages import. It offers no files, network or environment, and no
//! sleep can outlast the call's time limit.

use std::time::Duration;

use scrape_core::text::clip;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host as _;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::call::{Call, MAX_MESSAGE_CHARS};
use super::output_capture::OutputCapture;

/// The maximum number of WASI resources, such as streams and timers, that a plugin may hold at once.
pub const MAX_RESOURCES: usize = 10_000;

/// The WASI state of one call.
pub struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    output: OutputCapture,
}

impl Wasi {
    fn new() -> Self {
        let output = OutputCapture::default();
        let context = WasiCtx::builder()
            .stdout(output.clone())
            .stderr(output.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false)
            .build();

        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self { context, table, output }
    }

    /// Returns what the plugin wrote to stdout and stderr, or the end of that if it wrote much.
    pub fn output(&self) -> String {
        self.output.text()
    }

    /// Returns the end of the output as one line, unless it is blank. A language's runtime leaves its traceback there.
    pub fn output_tail(&self) -> Option<String> {
        let output = self.output();
        let start = output.ceil_char_boundary(output.len().saturating_sub(MAX_MESSAGE_CHARS));
        let tail = output[start..].trim();
        if tail.is_empty() { None } else { Some(clip(tail, MAX_MESSAGE_CHARS)) }
    }
}

impl WasiView for Call {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_with(|| Box::new(Wasi::new()));
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

/// Adds WASI to a linker, with a monotonic clock that refuses timers beyond the call's time limit.
pub fn add_to_linker(linker: &mut Linker<Call>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;

    // An epoch interrupts a loop but not a sleep, so the standard clock is replaced.
    linker.allow_shadowing(true);
    let mut clock = linker.instance("wasi:clocks/monotonic-clock@0.2.12")?;
    clock.func_wrap("now", |mut store: StoreContextMut<Call>, (): ()| {
        let now = store.data_mut().clocks().now()?;
        Ok((now,))
    })?;
    clock.func_wrap("resolution", |mut store: StoreContextMut<Call>, (): ()| {
        let resolution = store.data_mut().clocks().resolution()?;
        Ok((resolution,))
    })?;
    clock.func_wrap("subscribe-duration", |mut store: StoreContextMut<Call>, (nanoseconds,): (u64,)| {
        let timer = start_timer(store.data_mut(), nanoseconds)?;
        Ok((timer,))
    })?;
    clock.func_wrap("subscribe-instant", |mut store: StoreContextMut<Call>, (instant,): (u64,)| {
        let now = store.data_mut().clocks().now()?;
        let timer = start_timer(store.data_mut(), instant.saturating_sub(now))?;
        Ok((timer,))
    })
}

/// Starts a timer, or ends the call at once if the timer would not fire within the time that is left.
fn start_timer(call: &mut Call, nanoseconds: u64) -> Result<Resource<DynPollable>> {
    if !call.time.allow_timer(Duration::from_nanos(nanoseconds)) {
        return Err(call.timeout_error());
    }
    call.clocks().subscribe_duration(nanoseconds)
}
