//! Runs each language's compiler. Whatever a tool prints goes to stderr, and the error for a missing tool says how to
//! install it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use scrape_core::config::RawConfig;
use scrape_core::disk::find_program;
use scrape_core::text::quoted;
use scrape_sandbox::{Sandbox, Source};

use super::{Language, sources};

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";
const COMPONENTIZE_QJS: &str = "componentize-qjs@0.5.0";
const INSTALL_CLANG: &str = "sudo apt-get install clang lld wasi-libc libclang-rt-dev-wasm32\n\
    That is for Debian and Ubuntu. Elsewhere, unpack https://github.com/WebAssembly/wasi-sdk/releases and set \
    WASI_SDK_PATH.";

/// Compiles the plugin in `folder` to a WebAssembly file at `output`. Both paths must be absolute.
pub(super) fn compile(folder: &Path, language: Language, output: &Path) -> Result<()> {
    match language {
        Language::Rust => compile_rust(folder, output),
        Language::Python => compile_python(folder, output),
        Language::Js => compile_javascript(folder, output),
        Language::C => compile_c(folder, output),
        Language::Ts => pack_typescript(folder, output),
        Language::Go => compile_go(folder, output),
    }
}

/// Returns the world that the helper in the plugin's `sdk` folder implements. An older helper has no hooks.
fn world_of_sdk(folder: &Path) -> &'static str {
    let wit = fs::read_to_string(folder.join("sdk/wit/plugin.wit")).unwrap_or_default();
    if wit.contains("world full-plugin") { "full-plugin" } else { "checked-plugin" }
}

/// Puts `plugin.ts` and the files that it imports into one file. The engine runs that as it runs the script itself.
fn pack_typescript(folder: &Path, output: &Path) -> Result<()> {
    let spec = RawConfig::default_plugin_spec(&folder.join(Language::Ts.main_file()).to_string_lossy());
    let source = Source::read(&spec, &Sandbox::default()).map_err(|problem| anyhow!("{}", problem.message()))?;
    fs::write(output, source.packed_script().context("the plugin is not a script")?)?;
    Ok(())
}

fn compile_go(folder: &Path, output: &Path) -> Result<()> {
    let Some(go) = find_program("go", &[PathBuf::from("/usr/local/go/bin")]) else {
        bail!("Go 1.24 or later is needed to build this plugin. Install it from https://go.dev/dl/");
    };
    let mut command = tool_command(go, folder);
    command.env("GOOS", "wasip1").env("GOARCH", "wasm").env("CGO_ENABLED", "0");
    // In this mode, the module starts Go's runtime and then waits for calls, instead of running `main`.
    command.args(["build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath"]);
    // The helper gets the engine's memory from a function inside Go's runtime, which the linker would refuse.
    command.args(["-ldflags=-s -checklinkname=0", "-o"]).arg(output);
    run(&mut command)?;
    Ok(())
}

fn compile_rust(folder: &Path, output: &Path) -> Result<()> {
    let missing_rust = || {
        let install = format!("curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- --target {RUST_TARGET}");
        missing_tool("Rust", &install)
    };
    let cargo = find_program("cargo", &[]).ok_or_else(missing_rust)?;
    let rustc = find_program("rustc", &[]).ok_or_else(missing_rust)?;

    let mut print_library = tool_command(rustc, folder);
    print_library.args(["--print", "target-libdir", "--target", RUST_TARGET]).stdout(Stdio::piped());
    let library_folder = run(&mut print_library)?;
    if !Path::new(library_folder.trim()).is_dir() {
        return Err(missing_tool("Rust's WebAssembly target", &format!("rustup target add {RUST_TARGET}")));
    }

    let mut build = tool_command(cargo, folder);
    build.args(["build", "--release", "--target", RUST_TARGET, "--message-format=json-render-diagnostics"]);
    let messages = run(build.stdout(Stdio::piped()))?;
    // Cargo reports the plugin after its dependencies.
    let Some(wasm) = messages.lines().rev().find_map(wasm_artifact) else {
        bail!("cargo built no .wasm file; under [lib] in Cargo.toml, write crate-type = [\"cdylib\"]");
    };
    fs::copy(wasm, output)?;
    Ok(())
}

/// Returns the `.wasm` file that one of Cargo's JSON messages reports, if it reports one.
fn wasm_artifact(message: &str) -> Option<PathBuf> {
    let message: serde_json::Value = serde_json::from_str(message).ok()?;
    let file_names = message["filenames"].as_array()?;
    let wasm = file_names.iter().filter_map(|name| name.as_str()).find(|name| name.ends_with(".wasm"))?;
    Some(PathBuf::from(wasm))
}

fn compile_python(folder: &Path, output: &Path) -> Result<()> {
    let venv = folder.join(".venv");
    let Some(componentize) = find_program("componentize-py", &[venv.join("bin")]) else {
        let venv = quoted(&venv.to_string_lossy());
        let install = format!("python3 -m venv {venv} && {venv}/bin/pip install {COMPONENTIZE_PY}");
        return Err(missing_tool("componentize-py", &install));
    };

    let mut command = tool_command(componentize, folder);
    // The tool bundles the packages that it finds in the virtual environment.
    if venv.is_dir() {
        command.env("VIRTUAL_ENV", venv);
    }
    command.args(["--quiet", "-d", "sdk/wit", "-w", world_of_sdk(folder)]);
    command.args(["componentize", "scrape_entry", "-p", ".", "-p", "sdk", "-o"]).arg(output);
    run(&mut command)?;
    Ok(())
}

fn compile_javascript(folder: &Path, output: &Path) -> Result<()> {
    let Some(componentize) = find_program("componentize-qjs", &[folder.join("node_modules/.bin")]) else {
        let folder = quoted(&folder.to_string_lossy());
        let install_npm = if find_program("npm", &[]).is_some() { "" } else { "sudo apt-get install npm && " };
        let install = format!("{install_npm}npm install --prefix {folder} --save-dev {COMPONENTIZE_QJS}");
        return Err(missing_tool("componentize-qjs", &install));
    };

    let mut command = tool_command(componentize, folder);
    command.args(["--sync", "-w", "sdk/wit", "-n", world_of_sdk(folder)]);
    command.args(["-j", "sdk/entry.js", "--module-root", ".", "-o"]).arg(output);
    run(command.stdout(Stdio::null()))?;
    Ok(())
}

fn compile_c(folder: &Path, output: &Path) -> Result<()> {
    let wasi_sdk = env::var_os("WASI_SDK_PATH").map(|path| Path::new(&path).join("bin"));
    let Some(clang) = find_program("clang", wasi_sdk.as_slice()) else {
        return Err(missing_tool("clang", INSTALL_CLANG));
    };
    if !can_link_for_wasi(&clang, folder, output)? {
        return Err(missing_tool("WASI's C library", INSTALL_CLANG));
    }

    let mut c_files = sources(folder);
    c_files.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    c_files.sort();

    let mut command = clang_command(&clang, folder, output);
    // With the stack first in memory, a stack overflow traps instead of overwriting the data.
    command.args(["-O2", "-Wall", "-Isdk", "-Wl,--strip-all,--stack-first,-z,stack-size=1048576"]);
    for path in &c_files {
        let relative_path = path.strip_prefix(folder).unwrap_or(path);
        command.arg(Path::new(".").join(relative_path));
    }
    run(&mut command)?;
    Ok(())
}

/// Compiles an empty program as a test. clang alone cannot link for WebAssembly, and its own error is obscure.
fn can_link_for_wasi(clang: &Path, folder: &Path, output: &Path) -> Result<bool> {
    let mut command = clang_command(clang, folder, output);
    command.args(["-x", "c", "-"]).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut probe = command.spawn()?;
    if let Some(mut source) = probe.stdin.take() {
        source.write_all(b"#include <stdio.h>\n")?;
    }
    Ok(probe.wait()?.success())
}

fn clang_command(clang: &Path, folder: &Path, output: &Path) -> Command {
    let mut command = tool_command(clang, folder);
    command.args(["--target=wasm32-wasi", "-mexec-model=reactor", "-o"]).arg(output);
    command
}

/// Returns a command that runs in `folder` with no input, and with both of its outputs on the engine's stderr.
fn tool_command(tool: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(tool);
    command.current_dir(folder).stdin(Stdio::null()).stdout(io::stderr()).stderr(io::stderr());
    command
}

/// Runs a tool, and fails if the tool does. Returns the tool's stdout, which is empty unless it is piped.
fn run(command: &mut Command) -> Result<String> {
    let tool = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {tool}"))?;
    ensure!(output.status.success(), "the build failed; {tool} says why above");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn missing_tool(tool: &str, install_command: &str) -> anyhow::Error {
    anyhow!("{tool} is needed to build this plugin. To install it, run:\n  {install_command}")
}
