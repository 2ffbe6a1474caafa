//! The WebAssembly engine. A plugin is compiled and linked once, and gets a new instance for each call.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Enabled, Engine, Error, PoolingAllocationConfig, Result, Store, UpdateDeadline};

use super::binary::WasmInfo;
use super::builtins::CalledBuiltin;
use super::call::{Call, MAX_TABLE_ELEMENTS};
use super::call_slots::CallSlots;
use super::component::LinkedComponent;
use super::{FullPlugin, cache, elements, results, wasi};

/// How often a running plugin checks its deadline.
const EPOCH_INTERVAL: Duration = Duration::from_millis(10);
/// wasmtime's limit on handles of all types. It is above the engine's own limits, so that a plugin meets those first.
const MAX_STORE_HANDLES: usize = elements::MAX_HANDLES + results::MAX_REQUESTS + wasi::MAX_RESOURCES + 1000;

/// The SHA-256 hash of a plugin's WebAssembly.
pub type WasmDigest = [u8; 32];

/// A wasmtime engine, with the host's functions and the code that it has compiled.
pub struct Runtime {
    engine: Engine,
    linker: Linker<Call>,
    /// The instance pool has room for a fixed number of calls, however many crawls share it.
    pub(super) call_slots: CallSlots,
    /// The code that is in use. Most swaps change only a script or a config, and so compile nothing.
    components: Mutex<HashMap<WasmDigest, Arc<ComponentEntry>>>,
    /// The built-ins that plugins have called. No plugin holds them between its calls, so the runtime does.
    pub(super) called_builtins: Mutex<HashMap<&'static str, Arc<CalledBuiltin>>>,
}

/// The entry for one piece of code. It is locked while that code compiles, so only threads that want the same code
/// wait.
type ComponentEntry = Mutex<Weak<LinkedComponent>>;

impl Runtime {
    /// Starts an engine that can run `max_calls` calls at once, and the thread that makes them check their deadlines.
    /// It keeps memory ready only for the `usual_calls`.
    pub fn start(usual_calls: usize, max_calls: usize) -> Result<Arc<Self>> {
        // A pool reserves terabytes of address space, which `ulimit -v` or the kernel may refuse.
        let engine = Engine::new(&pooled_config(usual_calls as u32, max_calls as u32))
            .or_else(|_| Engine::new(&unpooled_config()))?;
        let mut linker = Linker::new(&engine);
        FullPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |call| call)?;
        wasi::add_to_linker(&mut linker)?;

        let call_slots = CallSlots::new(max_calls);
        let runtime = Arc::new(Self {
            engine,
            linker,
            call_slots,
            components: Mutex::default(),
            called_builtins: Mutex::default(),
        });
        let weak_runtime = Arc::downgrade(&runtime);
        std::thread::Builder::new().name("plugin clock".to_owned()).spawn(move || advance_epochs(&weak_runtime))?;
        Ok(runtime)
    }

    /// Compiles and links a component or a core module, unless code with the same digest is in use or cached.
    pub fn prepare(&self, wasm: &[u8], digest: WasmDigest) -> Result<Arc<LinkedComponent>> {
        let entry = self.component_entry(digest);
        let mut in_use = entry.lock();
        if let Some(linked) = in_use.upgrade() {
            return Ok(linked);
        }

        let component = cache::get_or_compile(&self.engine, &digest, || self.compile(wasm))?;
        let linked = Arc::new(LinkedComponent::new(&self.linker, &component)?);
        *in_use = Arc::downgrade(&linked);
        Ok(linked)
    }

    /// Returns the entry for a digest, and removes those whose code is no longer used.
    fn component_entry(&self, digest: WasmDigest) -> Arc<ComponentEntry> {
        let mut entries = self.components.lock();
        // An entry that only the table holds is not locked, so looking inside it does not wait.
        entries.retain(|_, entry| Arc::strong_count(entry) > 1 || entry.lock().strong_count() > 0);
        Arc::clone(entries.entry(digest).or_default())
    }

    fn compile(&self, wasm: &[u8]) -> Result<Component> {
        let info = WasmInfo::parse(wasm).map_err(to_wasmtime_error)?;
        if info.is_component {
            return Component::new(&self.engine, wasm);
        }

        // The encoder trusts its input, and panics on some that is not valid.
        wasmtime::Module::validate(&self.engine, wasm)?;
        let wrapped = info.wrap_in_component(wasm).map_err(to_wasmtime_error)?;
        Component::new(&self.engine, wrapped)
    }

    /// Creates the store for one call, which enforces the call's limits on memory and time.
    pub fn new_store(&self, call: Call) -> Store<Call> {
        let mut store = Store::new(&self.engine, call);
        store.limiter(|call| call);
        store.set_max_component_handles(MAX_STORE_HANDLES);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|mut store| {
            store.data_mut().check_time()?;
            Ok(UpdateDeadline::Continue(1))
        });
        store
    }
}

fn to_wasmtime_error(error: anyhow::Error) -> Error {
    Error::msg(format!("{error:#}"))
}

/// Advances the engine's epoch until the runtime is dropped. Each new epoch makes running plugins check their deadline.
fn advance_epochs(runtime: &Weak<Runtime>) {
    while let Some(runtime) = runtime.upgrade() {
        runtime.engine.increment_epoch();
        std::thread::sleep(EPOCH_INTERVAL);
    }
}

fn base_config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    config
}

/// Returns the settings for an engine that reuses a pool of instances, which makes each call start faster.
fn pooled_config(usual_calls: u32, max_calls: u32) -> Config {
    // A component is made of many core instances. That of an interpreter has dozens.
    const INSTANCES_PER_CALL: u32 = 200;
    // A plugin may call a built-in, which then runs inside the same call.
    const COMPONENTS_PER_CALL: u32 = 2;
    // The heap of a plugin that uses garbage collection counts as a memory.
    const MEMORIES_PER_CALL: u32 = 4;
    const TABLES_PER_CALL: u32 = 16;
    // Between calls, this much of each memory and table is reset in place and not returned to the kernel.
    const RESIDENT_MEMORY_BYTES: usize = 2 << 20;
    const RESIDENT_TABLE_BYTES: usize = 64 << 10;

    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(max_calls * COMPONENTS_PER_CALL)
        .total_gc_heaps(max_calls)
        .total_core_instances(max_calls * INSTANCES_PER_CALL)
        .total_memories(max_calls * MEMORIES_PER_CALL)
        .max_unused_warm_slots(usual_calls * MEMORIES_PER_CALL)
        .total_tables(max_calls * TABLES_PER_CALL)
        .max_tables_per_module(TABLES_PER_CALL)
        .table_elements(MAX_TABLE_ELEMENTS)
        .linear_memory_keep_resident(RESIDENT_MEMORY_BYTES)
        .table_keep_resident(RESIDENT_TABLE_BYTES)
        .pagemap_scan(Enabled::Auto);

    let mut config = base_config();
    config.allocation_strategy(pool);
    config
}

/// Returns the settings for an engine that reserves little address space.
fn unpooled_config() -> Config {
    const RESERVATION_BYTES: u64 = 16 << 20;
    const GUARD_BYTES: u64 = 64 << 10;

    let mut config = base_config();
    config.memory_reservation(RESERVATION_BYTES);
    config.memory_guard_size(GUARD_BYTES);
    config.memory_reservation_for_growth(RESERVATION_BYTES);
    config.gc_heap_reservation(RESERVATION_BYTES);
    config.gc_heap_guard_size(GUARD_BYTES);
    config.gc_heap_reservation_for_growth(RESERVATION_BYTES);
    config
}
