//! `engine doctor`: says which of the optional tools are installed, and how to get the others.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use scrape_core::programs::{INSTALL_BROWSER, find_browser};

use crate::authoring::compilers::{self, MissingTool};

/// Runs the command. A missing tool is no error, since most crawls need none.
pub fn run() -> Result<()> {
    let here = Path::new(".");
    let mut stdout = io::stdout().lock();
    let version = env!("CARGO_PKG_VERSION");
    writeln!(stdout, "This is engine {version}, for {} on {}.", std::env::consts::OS, std::env::consts::ARCH)?;
    writeln!(stdout, "Crawling, the built-in plugins and plugins in a .js or .ts file need no other tool.\n")?;

    let advice = format!("To install it, run:\n  {INSTALL_BROWSER}");
    let browser = find_browser().ok_or(MissingTool { tool: "Chromium or Chrome", advice });
    print_finding(&mut stdout, "Pages that need a browser", browser)?;
    print_finding(&mut stdout, "Plugins in Rust", compilers::find_cargo(here))?;
    print_finding(&mut stdout, "Plugins in Python", compilers::find_componentize_py(here))?;
    print_finding(&mut stdout, "Plugins in Go", compilers::find_go())?;
    print_finding(&mut stdout, "Plugins in C", compilers::find_clang())?;
    print_finding(&mut stdout, "Compiled plugins in JavaScript", compilers::find_componentize_qjs(here))?;
    Ok(())
}

fn print_finding(out: &mut impl Write, purpose: &str, finding: Result<PathBuf, MissingTool>) -> io::Result<()> {
    match finding {
        Ok(path) => writeln!(out, "found    {purpose}: {}", path.display()),
        Err(MissingTool { tool, advice }) => {
            writeln!(out, "missing  {purpose}: {tool}")?;
            for line in advice.lines() {
                writeln!(out, "           {line}")?;
            }
            Ok(())
        }
    }
}
