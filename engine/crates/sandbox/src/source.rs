//! Finds and reads a plugin's code. When the code cannot be used, the error says why and suggests a fix.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use scrape_core::config::{Code, PluginSpec, Problem};
use scrape_core::disk;
use scrape_core::text::{self, clip};
use scrape_core::user_file::read_text;
use sha2::{Digest, Sha256};

use super::binary::{FIRST_INTERFACE, INTERFACE, WasmInfo};
use super::component::LinkedComponent;
use super::runtime::{Runtime, WasmDigest};
use super::script::{self, File, ReadFile, Script};
use super::{Sandbox, builtins};

/// QuickJS, which evaluates the script that it is given in its config.
const INTERPRETER: &[u8] = include_bytes!("../assets/script.wasm");

const WASM_MAGIC: &[u8] = b"\0asm";
const MAX_WASM_BYTES: usize = 256 << 20;
/// The length of a plugin's hash, before it is written in hexadecimal.
const HASH_BYTES: usize = 8;
/// The maximum length of a compiler's or linker's error that is shown.
const MAX_REASON_CHARS: usize = 500;

/// A plugin's code and config, read but not compiled.
pub struct Source {
    /// The WebAssembly to run. For a script, it is the interpreter.
    pub wasm: Cow<'static, [u8]>,
    /// The script, if the plugin is one.
    pub(super) script: Option<Script>,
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

impl SourceError {
    fn new(message: String, help: impl Into<String>) -> Self {
        Self { message, help: help.into() }
    }

    fn into_problem(self, spec: &PluginSpec) -> Problem {
        spec.problem_with_code(self.message).help(self.help)
    }
}

impl Source {
    /// Reads the code that a plugin's table names. For a script, this runs WebAssembly in `sandbox`.
    pub fn read(spec: &PluginSpec, sandbox: &Sandbox) -> Result<Self, Problem> {
        Self::read_noting_imports(spec, sandbox, &mut |_| {})
    }

    /// Does what [`Self::read`] does. It also calls `note_import` with each path at which it is about to look for an
    /// imported file, so that the caller can watch those.
    pub fn read_noting_imports(
        spec: &PluginSpec,
        sandbox: &Sandbox,
        note_import: &mut dyn FnMut(&Path),
    ) -> Result<Self, Problem> {
        match &spec.code {
            Code::Builtin(name) => {
                let message = format!("there is no built-in plugin named `{name}`");
                let builtin = builtins::find(name).map_err(|help| spec.problem_with_code(message).help(help))?;
                Ok(Self::from_wasm(spec, builtin.wasm.into()))
            }
            Code::Compiled(path) => {
                let wasm = read_wasm(path).map_err(|error| error.into_problem(spec))?;
                Self::from_code(spec, wasm, sandbox)
            }
            Code::Script(path) => {
                let code = read_file(path, script::MAX_BYTES).map_err(|error| error.into_problem(spec))?;
                let mut read_import = |name: &str| {
                    let imported_path = path.with_file_name(name);
                    note_import(&imported_path);
                    read_imported_file(&imported_path)
                };
                Self::from_script(spec, main_file(path, &code), &mut read_import, sandbox)
            }
        }
    }

    /// Returns the source that the plugin would have if its file held `code`, and had no other file beside it.
    pub fn from_code(spec: &PluginSpec, code: Vec<u8>, sandbox: &Sandbox) -> Result<Self, Problem> {
        if let Some(files) = script::unpack(&code)
            && let Some(main) = files.first()
        {
            let mut read_import =
                |name: &str| Ok(files.iter().find(|file| file.name == name).map(|file| file.text.clone()));
            return Self::from_script(spec, main.clone(), &mut read_import, sandbox);
        }
        match &spec.code {
            Code::Script(path) => Self::from_script(spec, main_file(path, &code), &mut |_| Ok(None), sandbox),
            _ => Ok(Self::from_wasm(spec, code.into())),
        }
    }

    /// Returns the bytes from which [`Self::from_code`] makes this source again, on any machine.
    pub fn into_code(self, spec: &PluginSpec) -> Vec<u8> {
        match (self.script, &spec.code) {
            (Some(script), Code::Script(_)) => script.to_bytes(),
            (Some(script), _) => script.pack(),
            (None, _) => self.wasm.into_owned(),
        }
    }

    /// Returns the length of the script with its imports, if the plugin is a script.
    pub fn script_bytes(&self) -> Option<usize> {
        self.script.as_ref().map(Script::size_bytes)
    }

    /// Returns the script and its imports as one `.wasm` file, if the plugin is a script.
    pub fn packed_script(&self) -> Option<Vec<u8>> {
        self.script.as_ref().map(Script::pack)
    }

    /// Returns the source of a compiled plugin.
    pub(super) fn from_wasm(spec: &PluginSpec, wasm: Cow<'static, [u8]>) -> Self {
        let digest: WasmDigest = Sha256::digest(&wasm).into();
        let hash = version_hash(&digest, &spec.config);
        Self { wasm, script: None, digest, config: spec.config.clone(), hash }
    }

    fn from_script(spec: &PluginSpec, main: File, read_import: ReadFile, sandbox: &Sandbox) -> Result<Self, Problem> {
        let script = Script::load(main, read_import, sandbox)
            .map_err(|reason| spec.problem_with_code(format_args!("plugin `{}`: {reason}", spec.label)))?;
        Ok(Self {
            wasm: INTERPRETER.into(),
            digest: Sha256::digest(INTERPRETER).into(),
            config: script.interpreter_config(&spec.config),
            // A script's version depends on its own text, and not on the interpreter.
            hash: version_hash(&Sha256::digest(script.to_bytes()), &spec.config),
            script: Some(script),
        })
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
pub(super) fn version_hash(code_digest: &[u8], config: &str) -> String {
    let hash = Sha256::new().chain_update(code_digest).chain_update(config).finalize();
    text::hex(&hash[..HASH_BYTES])
}

fn main_file(path: &Path, code: &[u8]) -> File {
    File { name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(), text: read_text(code) }
}

/// Returns the text of a file that a script imports, or `None` if there is no such file.
fn read_imported_file(path: &Path) -> Result<Option<String>, String> {
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = read_file(path, script::MAX_BYTES).map_err(|error| error.message)?;
    Ok(Some(read_text(&bytes)))
}

fn read_wasm(path: &Path) -> Result<Vec<u8>, SourceError> {
    let wasm = read_file(path, MAX_WASM_BYTES)?;
    if !wasm.starts_with(WASM_MAGIC) {
        let help = "name a .js or .ts script, or the plugin.wasm that `engine plugin build DIR` writes";
        return Err(SourceError::new(format!("{} is not WebAssembly", path.display()), help));
    }
    Ok(wasm)
}

fn read_file(path: &Path, max_bytes: usize) -> Result<Vec<u8>, SourceError> {
    let name = path.display();
    let bytes = disk::read_up_to(path, max_bytes + 1).map_err(|error| {
        SourceError::new(format!("cannot read the plugin {name}: {error}"), help_for_unreadable(path))
    })?;

    if bytes.len() > max_bytes {
        let help = "a plugin should hold code, and not data; a large script can be compiled";
        return Err(SourceError::new(format!("{name} is larger than the limit of {}", text::size(max_bytes)), help));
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
    builtins::suggest(&file_name).unwrap_or_else(|| "a path in a config is relative to the config file".to_owned())
}
