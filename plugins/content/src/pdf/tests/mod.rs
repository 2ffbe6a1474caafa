//! Tests that draw a PDF and check the Markdown that is read from it.

mod authors;
mod failures;
mod headings;
mod links;
mod sample;
mod scripts;
