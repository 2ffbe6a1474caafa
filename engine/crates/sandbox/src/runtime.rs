//! The WebAssembly engine. A plugin is compiled and linked once, and instantiated afresh for each call.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Weak};
use std::time::Duration;

use wasmtime::component::{Component, HasSelf, InstancePre, Linker, Resource};
use wasmtime::{Config, Enabled, Engine, Error, PoolingAllocationConfig, Result, Store, UpdateDeadline};

use super::binary::WasmInfo;
use super::call::{Call, MAX_TABLE_ELEMENTS};
use super::call_slots::CallSlots;
use super::exports::scrape::plugin::{config_check, extractor};
use super::{CheckedPlugin, cache, wasi};
use parking_lot::Mutex;

/// How often a running plugin looks at its deadline.
const TICK: Duration = Duration::from_millis(10);
/// Room for a plugin's stack, and for matching selectors on the deepest DOM allowed.
const STACK_BYTES: usize = 32 << 20;

/// How many calls may run besides one on each extraction thread. They check a plugin that is being loaded, or try one
/// before it is swapped in.
const SPARE_CALLS: usize = 2;

/// Returns the builder of a thread whose stack is large enough to run plugins.
pub fn thread(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES)
}

/// A handle to the WebAssembly runtime, which all crawls of a process share. Its clones are the same sandbox.
///
/// The runtime starts when a plugin is loaded, and ends with the last plugin. So a process that has no plugin loaded,
/// as between two runs, keeps no instance pool and no timer thread.
#[derive(Clone)]
pub struct Sandbox {
    thread_count: usize,
    runtime: Arc<Mutex<Weak<Runtime>>>,
}

impl Default for Sandbox {
    /// Returns a sandbox for one thread on each core.
    fn default() -> Self {
        Self::new(std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN))
    }
}

impl Sandbox {
    /// Returns a sandbox in which this many threads can read pages at once.
    pub fn new(thread_count: NonZeroUsize) -> Self {
        Self { thread_count: thread_count.get(), runtime: Arc::default() }
    }

    /// Returns how many threads can read pages at once.
    pub fn thread_count(&self) -> usize {
        self.thread_count
    }

    pub(super) fn runtime(&self) -> Result<Arc<Runtime>, String> {
        let mut current = self.runtime.lock();
        if let Some(runtime) = current.upgrade() {
            return Ok(runtime);
        }
        let runtime = Runtime::start(self.thread_count + SPARE_CALLS)
            .map_err(|error| format!("cannot start the plugin sandbox: {error:#}"))?;
        *current = Arc::downgrade(&runtime);
        Ok(runtime)
    }
}

pub struct Runtime {
    engine: Engine,
    linker: Linker<Call>,
    /// The instance pool has room for a fixed number of calls, however many crawls share it.
    pub(super) call_slots: CallSlots,
    /// The code that is in use, by digest. Most swaps change only a script or a config, and compile nothing.
    loaded: Mutex<HashMap<[u8; 32], Arc<CodeSlot>>>,
}

/// One piece of code. It is locked while that code compiles, so that only those who want the same code wait.
type CodeSlot = Mutex<Weak<Instantiable>>;

pub struct Instantiable {
    linked: InstancePre<Call>,
    extractor: extractor::GuestIndices,
    config_check: Option<config_check::GuestIndices>,
}

impl Runtime {
    fn start(max_calls: usize) -> Result<Arc<Self>> {
        // A pool reserves terabytes of address space, which `ulimit -v` or the kernel may refuse.
        let engine = Engine::new(&pooled(max_calls as u32)).or_else(|_| Engine::new(&unpooled()))?;
        let mut linker = Linker::new(&engine);
        CheckedPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |call| call)?;
        wasi::add_to_linker(&mut linker)?;
        let runtime =
            Arc::new(Self { engine, linker, call_slots: CallSlots::new(max_calls), loaded: Mutex::default() });
        let ticking = Arc::downgrade(&runtime);
        std::thread::Builder::new().name("plugin clock".to_owned()).spawn(move || tick(&ticking))?;
        Ok(runtime)
    }

    /// `digest` is the hash of `wasm`, which is a component or a core module.
    pub fn prepare(&self, wasm: &[u8], digest: [u8; 32]) -> Result<Arc<Instantiable>> {
        let slot = self.code_slot(digest);
        let mut loaded = slot.lock();
        if let Some(code) = loaded.upgrade() {
            return Ok(code);
        }
        let component = cache::get_or_compile(&self.engine, &digest, || self.compile(wasm))?;
        let code = Arc::new(self.link(&component)?);
        *loaded = Arc::downgrade(&code);
        Ok(code)
    }

    fn code_slot(&self, digest: [u8; 32]) -> Arc<CodeSlot> {
        let mut slots = self.loaded.lock();
        // A slot that only the table holds is not locked, so looking inside it does not wait.
        slots.retain(|_, slot| Arc::strong_count(slot) > 1 || slot.lock().strong_count() > 0);
        Arc::clone(slots.entry(digest).or_default())
    }

    fn compile(&self, wasm: &[u8]) -> Result<Component> {
        let converted = |error| Error::msg(format!("{error:#}"));
        let outline = WasmInfo::parse(wasm).map_err(converted)?;
        if outline.is_component {
            return Component::new(&self.engine, wasm);
        }
        // The encoder trusts its input, and panics on some that is not valid.
        wasmtime::Module::validate(&self.engine, wasm)?;
        Component::new(&self.engine, outline.wrap(wasm).map_err(converted)?)
    }

    fn link(&self, component: &Component) -> Result<Instantiable> {
        let linked = self.linker.instantiate_pre(component)?;
        let extractor = extractor::GuestIndices::new(&linked)
            .map_err(|error| Error::msg(format!("it has no `extract` function ({error})")))?;
        Ok(Instantiable { extractor, config_check: config_check::GuestIndices::new(&linked).ok(), linked })
    }

    pub fn store(&self, call: Call) -> Store<Call> {
        let mut store = Store::new(&self.engine, call);
        store.limiter(|call| call);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| store.data().check_time().map(|()| UpdateDeadline::Continue(1)));
        store
    }
}

impl Instantiable {
    pub fn extract(&self, store: &mut Store<Call>) -> Result<Result<(), String>> {
        let instance = self.linked.instantiate(&mut *store)?;
        // A call has one page and one output, so their handles need to say nothing.
        self.extractor.load(&mut *store, &instance)?.call_extract(store, Resource::new_own(0), Resource::new_own(0))
    }

    pub fn check(&self, store: &mut Store<Call>) -> Result<Vec<config_check::Problem>> {
        let instance = self.linked.instantiate(&mut *store)?;
        self.extractor.load(&mut *store, &instance)?;
        match &self.config_check {
            Some(indices) => indices.load(&mut *store, &instance)?.call_check(store),
            None => Ok(Vec::new()),
        }
    }
}

fn tick(runtime: &Weak<Runtime>) {
    while let Some(runtime) = runtime.upgrade() {
        runtime.engine.increment_epoch();
        std::thread::sleep(TICK);
    }
}

fn base() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true);
    config
}

fn pooled(calls: u32) -> Config {
    // A component is made of many core instances; an interpreter's has dozens.
    const INSTANCES: u32 = 200;
    const MEMORIES: u32 = 4;
    const TABLES: u32 = 16;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(calls)
        .total_core_instances(calls * INSTANCES)
        .total_memories(calls * MEMORIES)
        .total_tables(calls * TABLES)
        .max_tables_per_module(TABLES)
        .table_elements(MAX_TABLE_ELEMENTS)
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    let mut config = base();
    config.allocation_strategy(pool);
    config
}

fn unpooled() -> Config {
    let mut config = base();
    config.memory_reservation(16 << 20).memory_guard_size(64 << 10).memory_reservation_for_growth(16 << 20);
    config
}
