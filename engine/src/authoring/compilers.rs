//! Finds each language's compiler. The error for a missing one says how to install it on this system.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use scrape_core::programs::find_program;
use scrape_core::text::quoted;

/// The target that Rust plugins are built for.
pub(super) const RUST_TARGET: &str = "wasm32-unknown-unknown";
/// The flags that make clang build a plugin.
pub(super) const CLANG_TARGET_FLAGS: [&str; 2] = ["--target=wasm32-wasi", "-mexec-model=reactor"];
const COMPONENTIZE_PY: &str = "componentize-py==0.25.1";
const COMPONENTIZE_QJS: &str = "componentize-qjs@0.5.0";

/// A tool that is not installed.
#[derive(Debug, thiserror::Error)]
#[error("{tool} is needed to build this plugin. {advice}")]
pub struct MissingTool {
    /// The tool's name.
    pub tool: &'static str,
    /// How to install it, in whole sentences.
    pub advice: String,
}

impl MissingTool {
    fn with_commands(tool: &'static str, commands: &str) -> Self {
        Self { tool, advice: format!("To install it, run:\n  {commands}") }
    }

    fn with_download(tool: &'static str, url: &str) -> Self {
        Self { tool, advice: format!("Install it from {url}") }
    }
}

/// Finds Go.
pub fn find_go() -> Result<PathBuf, MissingTool> {
    find_program("go", &[PathBuf::from("/usr/local/go/bin")])
        .ok_or_else(|| MissingTool::with_download("Go 1.24 or later", "https://go.dev/dl/"))
}

/// Finds Cargo, and checks that the Rust which it uses in `folder` can build for WebAssembly.
pub fn find_cargo(folder: &Path) -> Result<PathBuf, MissingTool> {
    let (Some(cargo), Some(rustc)) = (find_program("cargo", &[]), find_program("rustc", &[])) else {
        if cfg!(windows) {
            return Err(MissingTool::with_download("Rust", "https://rustup.rs/"));
        }
        let install = format!("curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- --target {RUST_TARGET}");
        return Err(MissingTool::with_commands("Rust", &install));
    };

    let mut print_library = Command::new(rustc);
    print_library.current_dir(folder).args(["--print", "target-libdir", "--target", RUST_TARGET]);
    let printed = print_library.output().map(|output| output.stdout).unwrap_or_default();
    if !Path::new(String::from_utf8_lossy(&printed).trim()).is_dir() {
        let install = format!("rustup target add {RUST_TARGET}");
        return Err(MissingTool::with_commands("Rust's WebAssembly target", &install));
    }
    Ok(cargo)
}

/// Finds the compiler for Python, in the virtual environment of `folder` or else on the PATH.
pub fn find_componentize_py(folder: &Path) -> Result<PathBuf, MissingTool> {
    let venv = folder.join(".venv");
    let programs = venv.join(if cfg!(windows) { "Scripts" } else { "bin" });
    find_program("componentize-py", std::slice::from_ref(&programs)).ok_or_else(|| {
        let python = if cfg!(windows) { "python" } else { "python3" };
        let venv = quoted(&venv.to_string_lossy());
        let pip = quoted(&programs.join("pip").to_string_lossy());
        let install = format!("{python} -m venv {venv} && {pip} install {COMPONENTIZE_PY}");
        MissingTool::with_commands("componentize-py", &install)
    })
}

/// Finds the compiler for JavaScript, among the npm packages of `folder` or else on the PATH.
pub fn find_componentize_qjs(folder: &Path) -> Result<PathBuf, MissingTool> {
    find_program("componentize-qjs", &[folder.join("node_modules/.bin")]).ok_or_else(|| {
        let install_npm = if find_program("npm", &[]).is_some() {
            ""
        } else if cfg!(windows) {
            "winget install OpenJS.NodeJS.LTS && "
        } else if cfg!(target_os = "macos") {
            "brew install node && "
        } else {
            "sudo apt-get install npm && "
        };
        let folder = quoted(&folder.to_string_lossy());
        let install = format!("{install_npm}npm install --prefix {folder} --save-dev {COMPONENTIZE_QJS}");
        MissingTool::with_commands("componentize-qjs", &install)
    })
}

/// Finds a clang that has WASI's C library.
pub fn find_clang() -> Result<PathBuf, MissingTool> {
    let missing = |tool| {
        let unpack = "unpack https://github.com/WebAssembly/wasi-sdk/releases and set WASI_SDK_PATH.";
        if !cfg!(target_os = "linux") {
            return MissingTool { tool, advice: format!("To install it, {unpack}") };
        }
        let install = "sudo apt-get install clang lld wasi-libc libclang-rt-dev-wasm32";
        MissingTool::with_commands(tool, &format!("{install}\nThat is for Debian and Ubuntu. Elsewhere, {unpack}"))
    };

    let wasi_sdk = std::env::var_os("WASI_SDK_PATH").map(|path| Path::new(&path).join("bin"));
    let clang = find_program("clang", wasi_sdk.as_slice()).ok_or_else(|| missing("clang"))?;
    if can_link_for_wasi(&clang).unwrap_or(false) { Ok(clang) } else { Err(missing("WASI's C library")) }
}

/// Compiles an empty program as a test. clang alone cannot link for WebAssembly, and its own error is obscure.
fn can_link_for_wasi(clang: &Path) -> std::io::Result<bool> {
    let scratch = tempfile::tempdir()?;
    let mut command = Command::new(clang);
    command.args(CLANG_TARGET_FLAGS).args(["-x", "c", "-", "-o"]).arg(scratch.path().join("empty.wasm"));
    let mut probe = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
    if let Some(mut source) = probe.stdin.take() {
        source.write_all(b"#include <stdio.h>\n")?;
    }
    Ok(probe.wait()?.success())
}
