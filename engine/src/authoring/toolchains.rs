//! Runs each language's compiler. Whatever a tool prints goes to stderr.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use scrape_core::config::RawConfig;
use scrape_sandbox::{Sandbox, Source};

use super::compilers::{self, CLANG_TARGET_FLAGS, RUST_TARGET};
use super::{Language, sources};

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
    let mut command = tool_command(compilers::find_go()?, folder);
    command.env("GOOS", "wasip1").env("GOARCH", "wasm").env("CGO_ENABLED", "0");
    // In this mode, the module starts Go's runtime and then waits for calls, instead of running `main`.
    command.args(["build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath"]);
    // The helper gets the engine's memory from a function inside Go's runtime, which the linker would refuse.
    command.args(["-ldflags=-s -checklinkname=0", "-o"]).arg(output);
    run(&mut command)?;
    Ok(())
}

fn compile_rust(folder: &Path, output: &Path) -> Result<()> {
    let mut build = tool_command(compilers::find_cargo(folder)?, folder);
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
    let mut command = tool_command(compilers::find_componentize_py(folder)?, folder);
    let venv = folder.join(".venv");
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
    let mut command = tool_command(compilers::find_componentize_qjs(folder)?, folder);
    command.args(["--sync", "-w", "sdk/wit", "-n", world_of_sdk(folder)]);
    command.args(["-j", "sdk/entry.js", "--module-root", ".", "-o"]).arg(output);
    run(command.stdout(Stdio::null()))?;
    Ok(())
}

fn compile_c(folder: &Path, output: &Path) -> Result<()> {
    let clang = compilers::find_clang()?;
    let mut c_files = sources(folder);
    c_files.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    c_files.sort();

    let mut command = tool_command(clang, folder);
    command.args(CLANG_TARGET_FLAGS).arg("-o").arg(output);
    // With the stack first in memory, a stack overflow traps instead of overwriting the data.
    command.args(["-O2", "-Wall", "-Isdk", "-Wl,--strip-all,--stack-first,-z,stack-size=1048576"]);
    for path in &c_files {
        let relative_path = path.strip_prefix(folder).unwrap_or(path);
        command.arg(Path::new(".").join(relative_path));
    }
    run(&mut command)?;
    Ok(())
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
