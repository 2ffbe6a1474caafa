//! Finds the other programs that the engine can use, wherever this system installs them.

use std::path::{Path, PathBuf};

/// The browsers that are looked for on the PATH, in order of preference.
const BROWSERS: [&str; 6] =
    ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "chrome-headless-shell"];

/// A command that installs a browser on this system.
pub const INSTALL_BROWSER: &str = if cfg!(windows) {
    "winget install Google.Chrome"
} else if cfg!(target_os = "macos") {
    "brew install --cask google-chrome"
} else {
    "apt-get install chromium"
};

/// Finds an executable file in one of the `preferred_folders`, or else on the PATH. On Windows, the file may have any
/// extension that `PATHEXT` lists, as `npm.cmd` does.
pub fn find_program(name: &str, preferred_folders: &[PathBuf]) -> Option<PathBuf> {
    let path_variable = std::env::var_os("PATH").unwrap_or_default();
    let folders = preferred_folders.iter().cloned().chain(std::env::split_paths(&path_variable));
    for folder in folders {
        let candidate = folder.join(name);
        // The leading `.` makes `which` test this one path, even if the folder is empty text.
        if let Ok(program) = which::which(Path::new(".").join(&candidate)) {
            // `which` makes the path absolute. Only its file name, which may have gained an extension, is wanted.
            return Some(candidate.with_file_name(program.file_name()?));
        }
    }
    None
}

/// Finds a browser that is built on Chromium: on the PATH, or else where its installer puts it.
pub fn find_browser() -> Option<PathBuf> {
    let on_path = BROWSERS.into_iter().find_map(|name| find_program(name, &[]));
    on_path.or_else(|| usual_browser_paths().into_iter().find(|path| path.is_file()))
}

/// Returns where browsers are installed on Windows and macOS, whose installers leave the PATH alone.
fn usual_browser_paths() -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if cfg!(target_os = "macos") {
        for name in ["Chromium", "Google Chrome", "Microsoft Edge"] {
            paths.push(format!("/Applications/{name}.app/Contents/MacOS/{name}").into());
        }
    } else if cfg!(windows) {
        for program in [r"Google\Chrome\Application\chrome.exe", r"Microsoft\Edge\Application\msedge.exe"] {
            let folders =
                ["ProgramFiles", "ProgramFiles(x86)", "LOCALAPPDATA"].into_iter().filter_map(std::env::var_os);
            paths.extend(folders.map(|folder| Path::new(&folder).join(program)));
        }
    }
    paths
}
