//! Runs the plugin in `plugins/compiler` on a script's files. It removes types, and lists imports and exports.

use std::sync::Arc;
use std::time::Duration;

use http::HeaderMap;
use scrape_core::config::RawConfig;
use scrape_core::model::{self, Request};
use scrape_core::page::{Download, Page};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::File;
use super::locations::Position;
use crate::{CallMode, Plugin, Sandbox, Source};

const WASM: &[u8] = include_bytes!("../../assets/compiler.wasm");
/// These limits are enough for the largest script that is allowed.
const TIMEOUT: Duration = Duration::from_secs(30);
const MEMORY_BYTES: usize = 1 << 30;

/// One file, as the compiler describes it.
#[derive(Deserialize)]
pub struct Compiled {
    /// The JavaScript, without `import` and `export`.
    pub code: String,
    /// The files that it imports, as they are written.
    pub specifiers: Vec<String>,
    /// Its imports and exports, which only the interpreter reads.
    pub links: Value,
    /// Where the code's tokens are in the file.
    pub positions: Vec<Position>,
}

/// The first mistake in a file.
#[derive(Deserialize)]
struct SyntaxError {
    message: String,
    line: u32,
    column: u32,
}

/// The compiler, which is loaded only if a file needs it.
pub struct Compiler<'a> {
    sandbox: &'a Sandbox,
    plugin: Option<Plugin>,
}

impl<'a> Compiler<'a> {
    /// Returns a compiler that is not loaded yet.
    pub fn new(sandbox: &'a Sandbox) -> Self {
        Self { sandbox, plugin: None }
    }

    /// Compiles one file. The error is a message for the user.
    pub fn compile(&mut self, file: &File) -> Result<Compiled, String> {
        let File { name, text } = file;
        let is_typescript = name.to_ascii_lowercase().ends_with("ts");
        let may_be_module =
            text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| matches!(word, "import" | "export"));
        if !is_typescript && !may_be_module {
            let links = json!({ "imports": [], "exports": [], "forwarded": [], "stars": [] });
            // The interpreter puts code before that of a module, and a `#!` line is allowed only at the very start.
            let code = text.strip_prefix("#!").map_or_else(|| text.clone(), |rest| format!("//{rest}"));
            return Ok(Compiled { code, specifiers: Vec::new(), links, positions: Vec::new() });
        }

        let cannot_compile = |reason: &str| format!("{name} cannot be compiled: {reason}");
        let extraction = self.plugin()?.extract(&as_page(text, is_typescript), CallMode::DryRun);
        let records = extraction.map_err(|failure| cannot_compile(&failure.detail))?.records;
        let record = records.first().ok_or_else(|| cannot_compile("the compiler gave no result"))?;
        if let Ok(SyntaxError { message, line, column }) = serde_json::from_str(&record.json) {
            return Err(format!("SyntaxError: {message} ({name}:{line}:{column})"));
        }
        serde_json::from_str(&record.json).map_err(|error| cannot_compile(&error.to_string()))
    }

    fn plugin(&mut self) -> Result<&Plugin, String> {
        let plugin = match self.plugin.take() {
            Some(plugin) => plugin,
            None => load(self.sandbox)?,
        };
        Ok(self.plugin.insert(plugin))
    }
}

fn load(sandbox: &Sandbox) -> Result<Plugin, String> {
    let mut spec = RawConfig::default_plugin_spec("builtin:compiler");
    spec.timeout = TIMEOUT;
    spec.memory = MEMORY_BYTES;
    let loaded = Plugin::load(&spec, Source::from_wasm(&spec, WASM.into()), sandbox);
    loaded.map_err(|problems| problems.iter().map(|problem| problem.message()).collect())
}

/// Presents a file as the page that the compiler reads.
fn as_page(text: &str, is_typescript: bool) -> Arc<Page> {
    let url = Url::parse("file:///script").expect("the URL is valid");
    let request = Request::new(url.as_str(), model::Source::Seed);
    let mut download = Download::new(url, &request, 200, HeaderMap::new(), text.into());
    download.media_type = if is_typescript { "text/typescript" } else { "text/javascript" }.to_owned();
    Arc::new(Page::new(download))
}
