//! Where a plugin's WebAssembly comes from, and what to say when it cannot be used.

use std::borrow::Cow;
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::binary::{INTERFACE, WasmInfo};
use super::runtime::{Instantiable, Runtime, Sandbox};
use scrape_core::config::{Code, PluginSpec, Problem, nearest};
use scrape_core::disk;
use scrape_core::text::{self, clip};
use scrape_core::user_file::read_text;

macro_rules! builtins {
    ($($name:literal)*) => { &[$(($name, include_bytes!(concat!("../assets/", $name, ".wasm")))),*] };
}

/// Built by `plugins/build.sh`.
const BUILTINS: &[(&str, &[u8])] =
    builtins!("article" "json" "markdown" "page" "product" "select" "seo" "structured" "table");
/// QuickJS, which evaluates the script that it is handed as its config.
const INTERPRETER: &[u8] = include_bytes!("../assets/script.wasm");

const MAX_WASM_BYTES: usize = 256 << 20;
/// A script is parsed afresh for each page.
const MAX_SCRIPT_BYTES: usize = 4 << 20;

/// A plugin's code and config, read but not compiled.
pub struct Source {
    pub wasm: Cow<'static, [u8]>,
    /// For a script, its length. The WebAssembly is then the interpreter.
    pub script_bytes: Option<usize>,
    digest: [u8; 32],
    pub(super) config: String,
    /// Of the code and the config.
    pub hash: String,
}

impl Source {
    pub fn read(spec: &PluginSpec) -> Result<Self, Problem> {
        let refuse = |(message, help): (String, String)| spec.problem_with_code(message).help(help);
        let (wasm, script) = match &spec.code {
            Code::Builtin(name) => (builtin(name).map_err(refuse)?.into(), None),
            Code::Compiled(path) => (compiled(path).map_err(refuse)?.into(), None),
            Code::Script(path) => (INTERPRETER.into(), Some((path.as_path(), script(path).map_err(refuse)?))),
        };
        Ok(Self::new(spec, wasm, script))
    }

    /// As if its file held `code`.
    pub fn from_code(spec: &PluginSpec, code: Vec<u8>) -> Self {
        match &spec.code {
            Code::Script(path) => Self::new(spec, INTERPRETER.into(), Some((path, read_text(&code)))),
            _ => Self::new(spec, code.into(), None),
        }
    }

    fn new(spec: &PluginSpec, wasm: Cow<'static, [u8]>, script: Option<(&Path, String)>) -> Self {
        let digest: [u8; 32] = Sha256::digest(&wasm).into();
        let code = script.as_ref().map_or(digest, |(_, text)| Sha256::digest(text).into());
        let hash = text::hex(&Sha256::new().chain_update(code).chain_update(&spec.config).finalize()[..8]);
        let script_bytes = script.as_ref().map(|(_, text)| text.len());
        let config = script.map_or(spec.config.clone(), |(path, text)| {
            let name = Value::from(path.file_name().unwrap_or_default().to_string_lossy());
            format!(r#"{{"name":{name},"source":{},"config":{}}}"#, Value::from(text), spec.config)
        });
        Self { wasm, script_bytes, digest, config, hash }
    }

    pub(super) fn link(
        &self,
        spec: &PluginSpec,
        sandbox: &Sandbox,
    ) -> Result<(Arc<Runtime>, Arc<Instantiable>), Problem> {
        let runtime = sandbox.runtime().map_err(Problem::new)?;
        let code = runtime.prepare(&self.wasm, self.digest).map_err(|error| self.explain(spec, &error))?;
        Ok((runtime, code))
    }

    /// Compiles and links the code, and runs none of it.
    pub fn check_links(&self, spec: &PluginSpec, sandbox: &Sandbox) -> Result<(), Problem> {
        self.link(spec, sandbox).map(drop)
    }

    fn explain(&self, spec: &PluginSpec, error: &wasmtime::Error) -> Problem {
        let (name, reason) = (&spec.code, clip(&format!("{error:#}"), 500));
        match WasmInfo::parse(&self.wasm)
            .ok()
            .and_then(|outline| outline.interface)
            .filter(|theirs| theirs != INTERFACE)
        {
            Some(theirs) => spec
                .problem_with_code(format_args!("{name} was built for {theirs}, and this engine has {INTERFACE}"))
                .help(format_args!("use a newer engine, or build the plugin for {INTERFACE}")),
            None => spec
                .problem_with_code(format_args!("{name} is not a plugin that this engine can run: {reason}"))
                .help(format_args!("build it for the `plugin` world of {INTERFACE}, as `engine plugin build` does")),
        }
    }
}

/// What is wrong, and a likely fix.
type Unusable = (String, String);

fn suggest_builtin(written: &str) -> Option<String> {
    nearest(written, BUILTINS.iter().map(|(name, _)| *name)).map(|name| format!("did you mean \"builtin:{name}\"?"))
}

fn builtin(wanted: &str) -> Result<&'static [u8], Unusable> {
    BUILTINS.iter().find(|(name, _)| *name == wanted).map(|(_, wasm)| *wasm).ok_or_else(|| {
        let names: Vec<_> = BUILTINS.iter().map(|(name, _)| *name).collect();
        let help = suggest_builtin(wanted).unwrap_or_else(|| format!("the built-in plugins are {}", names.join(", ")));
        (format!("there is no built-in plugin named `{wanted}`"), help)
    })
}

fn read(path: &Path, limit: usize) -> Result<Vec<u8>, Unusable> {
    let name = path.display();
    let cannot_read = |error: io::Error| {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let help = if path.is_dir() {
            format!("name the file that the build writes, which is {}", path.join("plugin.wasm").display())
        } else if path.ends_with("plugin.wasm") && folder.is_dir() {
            format!("build it first: engine plugin build {}", folder.display())
        } else {
            suggest_builtin(&path.file_name().unwrap_or_default().to_string_lossy())
                .unwrap_or_else(|| "a path in a config is relative to the config file".to_owned())
        };
        (format!("cannot read the plugin {name}: {error}"), help)
    };
    let bytes = disk::read_up_to(path, limit + 1).map_err(cannot_read)?;
    if bytes.len() > limit {
        let help = "a plugin should hold code, and not data; a large script can be compiled".to_owned();
        return Err((format!("{name} is larger than the limit of {}", text::size(limit)), help));
    }
    Ok(bytes)
}

fn compiled(path: &Path) -> Result<Vec<u8>, Unusable> {
    Some(read(path, MAX_WASM_BYTES)?).filter(|wasm| wasm.starts_with(b"\0asm")).ok_or_else(|| {
        let help = "name a .js script, or the plugin.wasm that `engine plugin build DIR` writes".to_owned();
        (format!("{} is not WebAssembly", path.display()), help)
    })
}

fn script(path: &Path) -> Result<String, Unusable> {
    Ok(read_text(&read(path, MAX_SCRIPT_BYTES)?))
}
