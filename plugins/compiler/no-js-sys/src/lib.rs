//! On WebAssembly, oxc's list of browsers depends on js-sys for the date. Merely linking js-sys makes a module import
//! functions that only a browser has. The compiler never asks about browsers, so nothing here can be called.

/// A date, of which there are none.
pub enum Date {}

/// Defines methods that cannot be called, since no date exists to call them on.
macro_rules! methods {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {
        $(pub fn $name(&self $(, _: $parameter)*) -> $result {
            match *self {}
        })*
    };
}

impl Date {
    /// Panics.
    pub fn now() -> f64 {
        unreachable!("the compiler does not ask for the time")
    }

    /// Panics.
    pub fn new_0() -> Self {
        unreachable!("the compiler does not ask for the date")
    }

    methods! {
        set_time(f64) -> f64;
        get_full_year() -> u32;
        get_month() -> u32;
        set_full_year_with_month(u32, i32) -> f64;
    }
}
