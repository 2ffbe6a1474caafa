//! A packed script: a WebAssembly module that has nothing but one custom section, which lists the script's files as
//! JSON.
//!
//! Users keep such files, and workers share them through the database, so this format must stay readable.

use wasm_encoder::{CustomSection, Module};
use wasmparser::{Parser, Payload};

use super::File;

const SECTION_NAME: &str = "scrape-script";

/// Packs a script's files, of which the main one is the first.
pub fn pack(files: &[File]) -> Vec<u8> {
    let json = serde_json::to_vec(files).expect("a file holds only text");
    let mut module = Module::new();
    module.section(&CustomSection { name: SECTION_NAME.into(), data: json.into() });
    module.finish()
}

/// Returns the files of a packed script, or `None` if `bytes` are anything else.
pub fn unpack(bytes: &[u8]) -> Option<Vec<File>> {
    // The first payload is the module's header.
    match Parser::new(0).parse_all(bytes).nth(1)? {
        Ok(Payload::CustomSection(section)) if section.name() == SECTION_NAME => {
            serde_json::from_slice(section.data()).ok()
        }
        _ => None,
    }
}
