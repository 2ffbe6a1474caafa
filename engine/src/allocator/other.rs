//! The executable's allocator on systems without glibc, which is mimalloc alone.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Makes the allocator return freed memory to the system sooner. By default it holds freed memory for a second, and in
/// that time a fast crawl frees a sixth of its peak.
#[allow(unsafe_code)]
pub fn set_up() {
    /// `mi_option_purge_delay` in mimalloc.h. The bindings do not name it, which is why their version is pinned.
    const PURGE_DELAY_OPTION: libmimalloc_sys::mi_option_t = 15;
    const PURGE_DELAY_MS: std::ffi::c_long = 100;

    // SAFETY: setting an option is unsafe only while other threads run, and there are none yet.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY_OPTION, PURGE_DELAY_MS) }
}
