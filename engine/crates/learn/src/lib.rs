//! Finds the selectors of a `builtin:select` config: from values that a user points out, or from the values that an
//! earlier run has stored. It makes no request, and reads no file.
//!
//! Both start in the same way. [`locate`] finds where a page has a value, [`paths`] proposes ways to get there, and
//! [`candidates`] keeps those that do read the value. A [`Lesson`] then ranks them by how believable their values on
//! other pages are, and [`repair`] by how many known values they give back.

#![warn(missing_docs)]
#![allow(rustdoc::private_intra_doc_links)]

mod candidates;
pub mod config_text;
mod document;
mod field;
mod json_ld;
mod lesson;
mod links;
mod lists;
mod locate;
mod names;
mod paths;
mod patterns;
pub mod pointing;
mod ranking;
pub mod repair;
mod rows;
mod rule;
mod select;
pub mod similar;
mod template;
mod typed;
mod value;

pub use lesson::{Doubt, Given, Learnt, Lesson};
pub use select::Select;
