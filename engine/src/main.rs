//! The `engine` executable. It sets up the allocator, which a library must not choose, and leaves the rest to
//! [`scrape_engine::main`].

mod allocator;

use std::process::ExitCode;

fn main() -> ExitCode {
    allocator::set_up();
    scrape_engine::main()
}
