//! Finds and reads a plugin's code. When the code cannot be used, the error says why and suggests a fix.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use scrape_core::config::{Code, PluginSpec, Problem, nearest};
use scrape_core::disk;
use scrape_core::text::{self, clip};
use scrape_core::user_file::read_text;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::Sandbox;
use super::binary::{FIRST_INTERFACE, INTERFACE, WasmInfo};
use super::runtime::{LinkedComponent, Runtime, WasmDigest};

/// A plugin that is embedded in the engine.
struct Builtin {
    name: &'static str,
    wasm: &'static [u8],
}

macro_rules! builtins {
    ($($name:literal)*) => {
        &[$(Builtin { name: $name, wasm: include_bytes!(concat!("../assets/", $name, ".wasm")) }),*]
    };
}

/// The built-in plugins, which `plugins/build.sh` builds.
const BUILTINS: &[Builtin] =
    builtins!("article" "json" "markdown" "page" "product" "select" "seo" "structured" "table");
/// QuickJS, which evaluates the script that it is given in its config.
const INTERPRETER: &[u8] = include_bytes!("../assets/script.wasm");

const WASM_MAGIC: &[u8] = b"\0asm";
const MAX_WASM_BYTES: usize = 256 << 20;
/// The limit is low because a script is parsed again for each page.
const MAX_SCRIPT_BYTES: usize = 4 << 20;
/// The length of a plugin's hash, before it is written in hexadecimal.
const HASH_BYTES: usize = 8;
/// The maximum length of a compiler's or linker's error that is shown.
const MAX_REASON_CHARS: usize = 500;

/// A plugin's code and config, read but not compiled.
pub struct Source {
    /// The WebAssembly to run. For a script, it is the interpreter.
    pub wasm: Cow<'static, [u8]>,
    /// The length of the script, if the plugin is one.
    pub script_bytes: Option<usize>,
    digest: WasmDigest,
    /// The JSON that `host.config` returns. For a script, it holds the script too.
    pub(super) config: String,
    /// The hash of the code and the config, which identifies this version.
    pub hash: String,
}

/// The reason why a plugin's code cannot be read, and a likely fix.
struct SourceError {
    message: String,
    help: String,
}

impl Source {
    /// Reads the code that a plugin's table names.
    pub fn read(spec: &PluginSpec) -> Result<Self, Problem> {
        Self::read_code(spec).map_err(|error| spec.problem_with_code(error.message).help(error.help))
    }

    fn read_code(spec: &PluginSpec) -> Result<Self, SourceError> {
        let source = match &spec.code {
            Code::Builtin(name) => Self::from_wasm(spec, find_builtin(name)?.into()),
            Code::Compiled(path) => Self::from_wasm(spec, read_wasm(path)?.into()),
            Code::Script(path) => Self::from_script(spec, path, &read_file(path, MAX_SCRIPT_BYTES)?),
        };
        Ok(source)
    }

    /// Returns the source that the plugin would have if its file held `code`.
    pub fn from_code(spec: &PluginSpec, code: Vec<u8>) -> Self {
        match &spec.code {
            Code::Script(path) => Self::from_script(spec, path, &code),
            _ => Self::from_wasm(spec, code.into()),
        }
    }

    fn from_wasm(spec: &PluginSpec, wasm: Cow<'static, [u8]>) -> Self {
        let digest: WasmDigest = Sha256::digest(&wasm).into();
        let hash = version_hash(&digest, &spec.config);
        Self { wasm, script_bytes: None, digest, config: spec.config.clone(), hash }
    }

    fn from_script(spec: &PluginSpec, path: &Path, file: &[u8]) -> Self {
        let script = read_text(file);
        let script_bytes = Some(script.len());
        // A script's version depends on its own text, and not on the interpreter.
        let hash = version_hash(&Sha256::digest(&script), &spec.config);

        let name = Value::from(path.file_name().unwrap_or_default().to_string_lossy());
        let config = format!(r#"{{"name":{name},"source":{},"config":{}}}"#, Value::from(script), spec.config);
        Self { wasm: INTERPRETER.into(), script_bytes, digest: Sha256::digest(INTERPRETER).into(), config, hash }
    }

    /// Compiles and links the code, and returns it with the runtime that it belongs to.
    pub(super) fn link(
        &self,
        spec: &PluginSpec,
        sandbox: &Sandbox,
    ) -> Result<(Arc<Runtime>, Arc<LinkedComponent>), Problem> {
        let runtime = sandbox.runtime().map_err(Problem::new)?;
        let component = runtime.prepare(&self.wasm, self.digest).map_err(|error| self.explain(spec, &error))?;
        Ok((runtime, component))
    }

    /// Checks that the code compiles and links, without running any of it.
    pub fn check_linking(&self, spec: &PluginSpec, sandbox: &Sandbox) -> Result<(), Problem> {
        self.link(spec, sandbox)?;
        Ok(())
    }

    /// Explains why the code did not compile or link. A different interface version is the likeliest cause.
    fn explain(&self, spec: &PluginSpec, error: &wasmtime::Error) -> Problem {
        let name = &spec.code;
        if let Ok(info) = WasmInfo::parse(&self.wasm)
            && let Some(interface) = info.interface
            && ![FIRST_INTERFACE, INTERFACE].contains(&interface.as_str())
        {
            return spec
                .problem_with_code(format_args!("{name} was built for {interface}, and this engine has {INTERFACE}"))
                .help(format_args!("use a newer engine, or build the plugin for {INTERFACE}"));
        }

        let reason = clip(&format!("{error:#}"), MAX_REASON_CHARS);
        spec.problem_with_code(format_args!("{name} is not a plugin that this engine can run: {reason}"))
            .help(format_args!("build it for the `plugin` world of {INTERFACE}, as `engine plugin build` does"))
    }
}

/// Returns the hash that identifies a version of a plugin.
fn version_hash(code_digest: &[u8], config: &str) -> String {
    let hash = Sha256::new().chain_update(code_digest).chain_update(config).finalize();
    text::hex(&hash[..HASH_BYTES])
}

fn find_builtin(name: &str) -> Result<&'static [u8], SourceError> {
    if let Some(builtin) = BUILTINS.iter().find(|builtin| builtin.name == name) {
        return Ok(builtin.wasm);
    }

    let names: Vec<&str> = BUILTINS.iter().map(|builtin| builtin.name).collect();
    let help = suggest_builtin(name).unwrap_or_else(|| format!("the built-in plugins are {}", names.join(", ")));
    Err(SourceError { message: format!("there is no built-in plugin named `{name}`"), help })
}

/// Suggests the built-in plugin whose name is close to `written`, if there is one.
fn suggest_builtin(written: &str) -> Option<String> {
    let name = nearest(written, BUILTINS.iter().map(|builtin| builtin.name))?;
    Some(format!("did you mean \"builtin:{name}\"?"))
}

fn read_wasm(path: &Path) -> Result<Vec<u8>, SourceError> {
    let wasm = read_file(path, MAX_WASM_BYTES)?;
    if !wasm.starts_with(WASM_MAGIC) {
        return Err(SourceError {
            message: format!("{} is not WebAssembly", path.display()),
            help: "name a .js script, or the plugin.wasm that `engine plugin build DIR` writes".to_owned(),
        });
    }
    Ok(wasm)
}

fn read_file(path: &Path, max_bytes: usize) -> Result<Vec<u8>, SourceError> {
    let name = path.display();
    let bytes = disk::read_up_to(path, max_bytes + 1).map_err(|error| SourceError {
        message: format!("cannot read the plugin {name}: {error}"),
        help: help_for_unreadable(path),
    })?;

    if bytes.len() > max_bytes {
        return Err(SourceError {
            message: format!("{name} is larger than the limit of {}", text::size(max_bytes)),
            help: "a plugin should hold code, and not data; a large script can be compiled".to_owned(),
        });
    }
    Ok(bytes)
}

/// Guesses what the user meant by a path that cannot be read.
fn help_for_unreadable(path: &Path) -> String {
    if path.is_dir() {
        return format!("name the file that the build writes, which is {}", path.join("plugin.wasm").display());
    }

    let folder = match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    };
    if path.ends_with("plugin.wasm") && folder.is_dir() {
        return format!("build it first: engine plugin build {}", folder.display());
    }

    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    suggest_builtin(&file_name).unwrap_or_else(|| "a path in a config is relative to the config file".to_owned())
}
