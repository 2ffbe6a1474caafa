//! Finding the programs that some tests need. `tests/run.sh` installs them; a test never does.

use std::io::Write;
use std::process::Command;

use super::repository;

/// Returns a shell command that puts these tools on the PATH. `names` are as in `tests/tools.sh`, with spaces.
///
/// If one is missing it returns `None`, and the test is to be skipped. In CI it panics instead.
pub fn tools(names: &str) -> Option<String> {
    let script = repository().join("tests/tools.sh");
    let found = Command::new(script).arg("--find").args(names.split(' ')).output().unwrap();
    if found.status.success() {
        let path = String::from_utf8(found.stdout).unwrap();
        return Some(format!("export PATH='{}'", path.trim()));
    }

    let reason = String::from_utf8_lossy(&found.stderr);
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    // The test runner would hide what `eprintln!` writes.
    std::io::stderr().write_all(format!("SKIPPED: {reason}").as_bytes()).unwrap();
    None
}
