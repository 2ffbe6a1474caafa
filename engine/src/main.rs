#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default freed memory is held for a second, in which a fast crawl frees a sixth of its peak.
#[allow(unsafe_code)]
fn return_memory_sooner() {
    /// `mi_option_purge_delay` in mimalloc.h. The bindings do not name it, which is why their version is pinned.
    const PURGE_DELAY_MS: libmimalloc_sys::mi_option_t = 15;
    // SAFETY: setting an option is unsafe only beside other threads, and there are none yet.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY_MS, 100) }
}

fn main() -> std::process::ExitCode {
    return_memory_sooner();
    scrape_engine::main()
}
