//! The executable's memory allocator. This module is part of the binary, and not of the library.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod other;

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use glibc::set_up;
#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub use other::set_up;
