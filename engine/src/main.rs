//! The `engine` executable. It sets up the allocator, which a library must not choose, and leaves the rest to
//! [`scrape_engine::main`].

use std::process::ExitCode;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[path = "allocator/glibc.rs"]
mod allocator;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
#[path = "allocator/other.rs"]
mod allocator;

fn main() -> ExitCode {
    allocator::set_up();
    scrape_engine::main()
}
