//! Runs a language's toolchain. What it prints goes to stderr, and a tool that is missing is named with how to get it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use super::{BUILT, Language, files};
use scrape_core::disk::{self, Readers, find_program};

const RUST_TARGET: &str = "wasm32-unknown-unknown";
const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";
const COMPONENTIZE_QJS: &str = "componentize-qjs@0.5.0";
const INSTALL_CLANG: &str = "sudo apt-get install clang lld wasi-libc libclang-rt-dev-wasm32\n\
    That is for Debian and Ubuntu. Elsewhere, unpack https://github.com/WebAssembly/wasi-sdk/releases and set WASI_SDK_PATH.";

/// Builds the plugin and replaces its `plugin.wasm` in one step, which a running crawl then picks up.
pub fn build(folder: &Path, language: Language) -> Result<()> {
    let folder = &std::path::absolute(folder)?;
    let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    if !folder.join("sdk").exists() && (language != Language::Rust || manifest.contains("\"sdk/rust\"")) {
        files::write_sdk(folder, language)?;
    }
    let draft = folder.join(format!(".{BUILT}.{}", std::process::id()));
    let built = match language {
        Language::Rust => rust(folder, &draft),
        Language::Python => python(folder, &draft),
        Language::Js => javascript(folder, &draft),
        Language::C => c(folder, &draft),
    };
    let wasm = built.and_then(|()| Ok(fs::read(&draft)?));
    disk::if_present(fs::remove_file(&draft))?;
    let path = folder.join(BUILT);
    disk::replace(&path, &wasm?, Readers::Anyone).with_context(|| format!("cannot write {}", path.display()))
}

/// The author's own files.
pub fn sources(folder: &Path) -> Vec<PathBuf> {
    const ENDINGS: [&str; 8] = ["rs", "toml", "py", "js", "mjs", "c", "h", "wit"];
    const OTHERS: [&str; 5] = ["target", "node_modules", "fixtures", "__pycache__", "venv"];
    let (mut found, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(next) = pending.pop() {
        for entry in fs::read_dir(next).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            if name.starts_with('.') || OTHERS.contains(&name.as_str()) {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                pending.push(path);
            } else if path.extension().is_some_and(|ending| ENDINGS.iter().any(|known| ending == *known))
                && (!name.ends_with(".toml") || name == "Cargo.toml")
            {
                found.push(path);
            }
        }
    }
    found
}

pub fn is_stale(folder: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|about| about.modified()).ok();
    let built = modified(&folder.join(BUILT));
    built.is_none() || sources(folder).iter().any(|source| modified(source) > built)
}

fn missing(what: &str, install: &str) -> anyhow::Error {
    anyhow::anyhow!("{what} is needed to build this plugin. To install it, run:\n  {install}")
}

fn command(tool: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(tool);
    command.current_dir(folder).stdin(Stdio::null()).stdout(io::stderr()).stderr(io::stderr());
    command
}

/// Returns the tool's stdout, if that is piped.
fn run(command: &mut Command) -> Result<String> {
    let tool = Path::new(command.get_program()).file_name().unwrap_or_default().to_string_lossy().into_owned();
    let output = command.output().with_context(|| format!("cannot run {tool}"))?;
    ensure!(output.status.success(), "the build failed; {tool} says why above");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn rust(folder: &Path, draft: &Path) -> Result<()> {
    let install = format!("curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- --target {RUST_TARGET}");
    let (cargo, rustc) =
        find_program("cargo", &[]).zip(find_program("rustc", &[])).ok_or_else(|| missing("Rust", &install))?;
    let library =
        run(command(rustc, folder).args(["--print", "target-libdir", "--target", RUST_TARGET]).stdout(Stdio::piped()))?;
    if !Path::new(library.trim()).is_dir() {
        return Err(missing("Rust's WebAssembly target", &format!("rustup target add {RUST_TARGET}")));
    }
    let arguments = ["build", "--release", "--target", RUST_TARGET, "--message-format=json-render-diagnostics"];
    let messages = run(command(cargo, folder).args(arguments).stdout(Stdio::piped()))?;
    let wasm_in = |message: &str| {
        let message: serde_json::Value = serde_json::from_str(message).ok()?;
        message["filenames"]
            .as_array()?
            .iter()
            .filter_map(|name| name.as_str())
            .find(|name| name.ends_with(".wasm"))
            .map(PathBuf::from)
    };
    let Some(wasm) = messages.lines().rev().find_map(wasm_in) else {
        bail!("cargo built no .wasm file; under [lib] in Cargo.toml, write crate-type = [\"cdylib\"]");
    };
    Ok(fs::copy(wasm, draft).map(drop)?)
}

fn python(folder: &Path, draft: &Path) -> Result<()> {
    let own = folder.join(".venv");
    let install = || {
        let own = scrape_core::text::quoted(&own.to_string_lossy());
        missing("componentize-py", &format!("python3 -m venv {own} && {own}/bin/pip install {COMPONENTIZE_PY}"))
    };
    let mut command = command(find_program("componentize-py", &[own.join("bin")]).ok_or_else(install)?, folder);
    // It bundles the packages that it finds there.
    if own.is_dir() {
        command.env("VIRTUAL_ENV", own);
    }
    let arguments = "--quiet -d sdk/wit -w checked-plugin componentize scrape_entry -p . -p sdk -o";
    run(command.args(arguments.split(' ')).arg(draft)).map(drop)
}

fn javascript(folder: &Path, draft: &Path) -> Result<()> {
    let install = || {
        let folder = scrape_core::text::quoted(&folder.to_string_lossy());
        let node = if find_program("npm", &[]).is_some() { "" } else { "sudo apt-get install npm && " };
        missing("componentize-qjs", &format!("{node}npm install --prefix {folder} --save-dev {COMPONENTIZE_QJS}"))
    };
    let tool = find_program("componentize-qjs", &[folder.join("node_modules/.bin")]).ok_or_else(install)?;
    let arguments = "--sync -w sdk/wit -n checked-plugin -j sdk/entry.js --module-root . -o";
    run(command(tool, folder).args(arguments.split(' ')).arg(draft).stdout(Stdio::null())).map(drop)
}

fn c(folder: &Path, draft: &Path) -> Result<()> {
    let wasi_sdk = env::var_os("WASI_SDK_PATH").map(|path| Path::new(&path).join("bin"));
    let clang = find_program("clang", wasi_sdk.as_slice()).ok_or_else(|| missing("clang", INSTALL_CLANG))?;
    let clang = || {
        let mut command = command(&clang, folder);
        command.args(["--target=wasm32-wasi", "-mexec-model=reactor", "-o"]).arg(draft);
        command
    };
    // clang alone cannot link for WebAssembly, and says so obscurely.
    let mut probe = clang().args(["-x", "c", "-"]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    probe.stdin.take().map(|mut source| source.write_all(b"#include <stdio.h>\n")).transpose()?;
    if !probe.wait()?.success() {
        return Err(missing("WASI's C library", INSTALL_CLANG));
    }
    let mut sources = sources(folder);
    sources.retain(|path| path.extension().is_some_and(|ending| ending == "c"));
    sources.sort();
    let sources = sources.iter().map(|path| Path::new(".").join(path.strip_prefix(folder).unwrap_or(path)));
    // With the stack first in memory, overflowing it traps and does not overwrite the data.
    let options = ["-O2", "-Wall", "-Isdk", "-Wl,--strip-all,--stack-first,-z,stack-size=1048576"];
    run(clang().args(options).args(sources)).map(drop)
}
