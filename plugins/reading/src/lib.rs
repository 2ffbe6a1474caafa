//! What the built-in plugins share. Like them, it uses only the public SDK.

pub mod date;
pub mod entities;
pub mod graph;
pub mod items;
pub mod json_ld;
pub mod markdown;
pub mod meta;
pub mod options;
pub mod price;
pub mod shape;
pub mod tree;
pub mod words;
