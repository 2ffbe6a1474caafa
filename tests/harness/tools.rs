//! Programs that some tests need, fetched by `tests/tools.sh`.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

use super::repository;

/// A shell line that puts these tools on the PATH. If they cannot be had, the test is to be skipped; in CI it fails.
pub fn tools(names: &str) -> Option<String> {
    // Package managers do not run twice at once.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let fetched = Command::new(repository().join("tests/tools.sh")).args(names.split(' ')).output().unwrap();
    if fetched.status.success() {
        return Some(format!("export PATH='{}'", String::from_utf8(fetched.stdout).unwrap().trim()));
    }
    let reason = format!("cannot get {names}:\n{}", String::from_utf8_lossy(&fetched.stderr));
    assert!(std::env::var_os("CI").is_none(), "{reason}");
    // The test runner would hide what `eprintln!` writes.
    std::io::Write::write_all(&mut std::io::stderr(), format!("SKIPPED: {reason}\n").as_bytes()).unwrap();
    None
}
