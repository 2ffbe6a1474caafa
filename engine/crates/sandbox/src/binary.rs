//! A plugin's WebAssembly before it is compiled: what it imports, and making a component of a core module.

use anyhow::{Result, ensure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Encoding, Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};

pub const WIT: &str = include_str!("../wit/plugin.wit");
pub const INTERFACE: &str = "scrape:plugin@1.0.0";

/// The outside of a component or a core module.
#[derive(Default)]
pub struct WasmInfo {
    pub is_component: bool,
    /// Interfaces, each named once.
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    /// Our package and the version that it was built for, if it names one.
    pub interface: Option<String>,
    carries_wit: bool,
}

impl WasmInfo {
    pub fn parse(wasm: &[u8]) -> Result<Self> {
        let (mut outline, mut depth) = (Self::default(), 0);
        let note = |names: &mut Vec<String>, name: &str| {
            if name.contains([':', '_']) && names.len() < 1000 && !names.iter().any(|known| known == name) {
                names.push(name.to_owned());
            }
        };
        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::Version { encoding, .. } => {
                    outline.is_component |= encoding == Encoding::Component;
                    depth += 1;
                }
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                Payload::CustomSection(section) => outline.carries_wit |= section.name().starts_with("component-type"),
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        note(&mut outline.imports, import?.module);
                    }
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let name = export?.name;
                        let interface = name.split_once('#').filter(|_| !name.starts_with("cabi_"));
                        interface.into_iter().for_each(|(interface, _)| note(&mut outline.exports, interface));
                    }
                }
                Payload::ComponentImportSection(imports) => {
                    for import in imports {
                        note(&mut outline.imports, import?.name.name);
                    }
                }
                Payload::ComponentExportSection(exports) => {
                    for export in exports {
                        note(&mut outline.exports, export?.name.name);
                    }
                }
                _ => {}
            }
        }
        let mut ours = outline.exports.iter().chain(&outline.imports).filter(|name| name.starts_with("scrape:plugin/"));
        outline.interface = ours.find_map(|name| Some(format!("scrape:plugin@{}", name.split_once('@')?.1)));
        Ok(outline)
    }

    /// Wraps the valid core module that this outlines. It need not carry the WIT, and may import WASI preview 1.
    pub(super) fn wrap(&self, module: &[u8]) -> Result<Vec<u8>> {
        ensure!(self.interface.is_some(), "it exports no `scrape:plugin/extractor@1.0.0#extract`");
        let mut module = module.to_vec();
        if !self.carries_wit {
            let mut resolve = wit_parser::Resolve::default();
            let package = resolve.push_str("plugin.wit", WIT)?;
            let has_check = self.exports.iter().any(|name| name.starts_with("scrape:plugin/config-check@"));
            let world = resolve.select_world(&[package], Some(if has_check { "checked-plugin" } else { "plugin" }))?;
            wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
        }
        let mut encoder = ComponentEncoder::default().validate(true).module(&module)?;
        if self.imports.iter().any(|name| name == WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME) {
            encoder = encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
        }
        encoder.encode()
    }
}
