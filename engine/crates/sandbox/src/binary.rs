//! Inspects a plugin's WebAssembly without compiling it, and wraps a core module in a component.

use anyhow::{Result, ensure};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wasmparser::{Encoding, Parser, Payload};
use wit_component::{ComponentEncoder, StringEncoding};

/// The definition of the plugin interface.
pub const WIT: &str = include_str!("../wit/plugin.wit");
/// The package and version that [`WIT`] declares.
pub const INTERFACE: &str = "scrape:plugin@1.1.0";
/// The first version of the interface. Each later one only adds to it.
pub const FIRST_INTERFACE: &str = "scrape:plugin@1.0.0";
/// The definition of [`FIRST_INTERFACE`]. A core module's names include the version, so it needs the matching
/// definition.
const FIRST_WIT: &str = include_str!("../assets/plugin-1.0.0.wit");
/// The maximum number of imports, and of exports, that are listed.
const MAX_NAMES: usize = 1000;

/// What a component or a core module imports and exports.
#[derive(Default)]
pub struct WasmInfo {
    /// Whether the binary is a component, and not a core module.
    pub is_component: bool,
    /// The imported interfaces, each named once.
    pub imports: Vec<String>,
    /// The exported interfaces, each named once.
    pub exports: Vec<String>,
    /// The plugin package and version that the binary was built for, if it names one.
    pub interface: Option<String>,
    /// Whether a custom section describes the module's WIT world.
    has_embedded_wit: bool,
}

impl WasmInfo {
    /// Reads the outermost imports and exports of a binary.
    pub fn parse(wasm: &[u8]) -> Result<Self> {
        let mut info = Self::default();
        // A component nests other components and modules, whose sections are skipped.
        let mut depth = 0;

        for payload in Parser::new(0).parse_all(wasm) {
            match payload? {
                Payload::Version { encoding, .. } => {
                    if encoding == Encoding::Component {
                        info.is_component = true;
                    }
                    depth += 1;
                }
                Payload::End(_) => depth -= 1,
                _ if depth > 1 => {}
                section => info.add_section(section)?,
            }
        }

        info.interface = info.exports.iter().chain(&info.imports).find_map(|name| plugin_package(name));
        Ok(info)
    }

    fn add_section(&mut self, section: Payload) -> Result<()> {
        match section {
            Payload::CustomSection(section) if section.name().starts_with("component-type") => {
                self.has_embedded_wit = true;
            }
            Payload::ImportSection(imports) => {
                for import in imports.into_imports() {
                    add_interface(&mut self.imports, import?.module);
                }
            }
            Payload::ExportSection(exports) => {
                for export in exports {
                    // A core module exports `interface#function`. Names with `cabi_` belong to the canonical ABI.
                    let name = export?.name;
                    if let Some((interface, _)) = name.split_once('#')
                        && !name.starts_with("cabi_")
                    {
                        add_interface(&mut self.exports, interface);
                    }
                }
            }
            Payload::ComponentImportSection(imports) => {
                for import in imports {
                    add_interface(&mut self.imports, import?.name.name);
                }
            }
            Payload::ComponentExportSection(exports) => {
                for export in exports {
                    add_interface(&mut self.exports, export?.name.name);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Makes a component of the core module that `self` describes, which must be valid. The module need not embed the
    /// WIT, and may import WASI preview 1.
    pub(super) fn wrap_in_component(&self, module: &[u8]) -> Result<Vec<u8>> {
        ensure!(self.interface.is_some(), "it exports no `scrape:plugin/extractor@1.1.0#extract`, and no hook");

        let mut module = module.to_vec();
        if !self.has_embedded_wit {
            self.embed_wit(&mut module)?;
        }

        let mut encoder = ComponentEncoder::default().validate(true).module(&module)?;
        if self.imports.iter().any(|name| name == WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME) {
            encoder = encoder.adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
        }
        encoder.encode()
    }

    /// Adds a description of the world that fits the module's exports, which the component encoder needs.
    fn embed_wit(&self, module: &mut Vec<u8>) -> Result<()> {
        let is_first_version = self.interface.as_deref() == Some(FIRST_INTERFACE);
        let mut resolve = wit_parser::Resolve::default();
        resolve.push_str("plugin.wit", if is_first_version { FIRST_WIT } else { WIT })?;

        let mut items = format!("import scrape:plugin/host@{};", if is_first_version { "1.0.0" } else { "1.1.0" });
        for interface in self.exports.iter().filter(|name| name.starts_with("scrape:plugin/")) {
            items += &format!("export {interface};");
        }
        let package = resolve.push_str("exports", &format!("package scrape:module; world module {{ {items} }}"))?;
        let world = resolve.select_world(&[package], None)?;
        wit_component::embed_component_metadata(module, &resolve, world, StringEncoding::UTF8)
    }
}

/// Lists a name once if it looks like an interface's, such as `wasi:io/poll` or `wasi_snapshot_preview1`.
fn add_interface(names: &mut Vec<String>, name: &str) {
    if name.contains([':', '_']) && names.len() < MAX_NAMES && !names.iter().any(|known| known == name) {
        names.push(name.to_owned());
    }
}

/// Turns `scrape:plugin/host@1.0.0` into `scrape:plugin@1.0.0`. An interface of another package gives `None`.
fn plugin_package(interface: &str) -> Option<String> {
    let (_, version) = interface.strip_prefix("scrape:plugin/")?.split_once('@')?;
    Some(format!("scrape:plugin@{version}"))
}
