//! WASI, which the runtimes of other languages import. It offers no files, network or environment.

use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::io::AsyncWrite;
use wasmtime::component::{Linker, Resource, ResourceTable};
use wasmtime::{Result, StoreContextMut};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock::Host as _;
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::call::{Call, MAX_MESSAGE};

const MAX_RESOURCES: usize = 10_000;
const MAX_PRINTED_BYTES: usize = 16 << 10;

pub struct Wasi {
    context: WasiCtx,
    table: ResourceTable,
    output: Tail,
}

impl Wasi {
    fn new() -> Self {
        let output = Tail::default();
        let mut builder = WasiCtx::builder();
        builder
            .stdout(output.clone())
            .stderr(output.clone())
            .allow_tcp(false)
            .allow_udp(false)
            .allow_ip_name_lookup(false);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self { context: builder.build(), table, output }
    }

    /// What the plugin wrote to stdout and stderr, or the end of that.
    pub fn printed(&self) -> String {
        String::from_utf8_lossy(&self.output.0.lock().unwrap_or_else(PoisonError::into_inner)).into_owned()
    }

    /// The last of it, where a runtime leaves its traceback.
    pub fn last_words(&self) -> Option<String> {
        let printed = self.printed();
        let end = printed[printed.ceil_char_boundary(printed.len().saturating_sub(MAX_MESSAGE))..].trim();
        (!end.is_empty()).then(|| scrape_core::text::clip(end, MAX_MESSAGE))
    }
}

impl WasiView for Call {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.get_or_insert_with(|| Box::new(Wasi::new()));
        WasiCtxView { ctx: &mut wasi.context, table: &mut wasi.table }
    }
}

pub fn add_to_linker(linker: &mut Linker<Call>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    // The clock that ends a loop cannot end a sleep, so a timer never outlasts the call's deadline.
    linker.allow_shadowing(true);
    let mut clock = linker.instance("wasi:clocks/monotonic-clock@0.2.12")?;
    clock.func_wrap("now", |mut store: StoreContextMut<Call>, (): ()| Ok((store.data_mut().clocks().now()?,)))?;
    clock.func_wrap("resolution", |mut store: StoreContextMut<Call>, (): ()| {
        Ok((store.data_mut().clocks().resolution()?,))
    })?;
    clock.func_wrap("subscribe-duration", |mut store: StoreContextMut<Call>, (wait,): (u64,)| {
        timer(store.data_mut(), wait)
    })?;
    clock.func_wrap("subscribe-instant", |mut store: StoreContextMut<Call>, (at,): (u64,)| {
        let wait = at.saturating_sub(store.data_mut().clocks().now()?);
        timer(store.data_mut(), wait)
    })
}

fn timer(call: &mut Call, nanoseconds: u64) -> Result<(Resource<DynPollable>,)> {
    if Duration::from_nanos(nanoseconds) >= call.deadline.saturating_duration_since(Instant::now()) {
        return Err(call.out_of_time());
    }
    Ok((call.clocks().subscribe_duration(nanoseconds)?,))
}

/// Takes any amount of output and keeps the end of it.
#[derive(Clone, Default)]
struct Tail(Arc<Mutex<Vec<u8>>>);

impl Tail {
    fn push(&self, bytes: &[u8]) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.extend_from_slice(&bytes[bytes.len().saturating_sub(MAX_PRINTED_BYTES)..]);
        let excess = kept.len().saturating_sub(MAX_PRINTED_BYTES);
        kept.drain(..excess);
    }
}

impl IsTerminal for Tail {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Tail {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Tail {
    async fn ready(&mut self) {}
}

impl OutputStream for Tail {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.push(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(64 << 10)
    }
}

impl AsyncWrite for Tail {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<std::io::Result<usize>> {
        self.push(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
