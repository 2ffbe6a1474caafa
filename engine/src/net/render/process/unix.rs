//! Starts the browser on Linux and macOS, where it expects its pipes as descriptors 3 and 4.

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};

/// The shell script that runs the browser. It moves the pipes to descriptors 3 and 4, where Chromium expects them, and
/// shows the end of the log if the browser never started. The shell outlives the browser, so that it can remove the
/// profile even if the engine has been killed.
const LAUNCH_SCRIPT: &str = concat!(
    r#""$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>"$TMPDIR/log"; "#,
    r#"[ -e "$TMPDIR/started" ] || tail -n 3 "$TMPDIR/log" >&2; "#,
    r#"rm -rf "$TMPDIR""#,
);

/// Creates the profile folder and starts the browser. It also returns where the errors of a failed start can be read.
pub fn launch(
    program: &Path,
    arguments: &[String],
    profile: &Path,
    input: PipeReader,
    output: PipeWriter,
) -> io::Result<(Child, Box<dyn Read + Send>)> {
    std::fs::DirBuilder::new().mode(0o700).create(profile)?;
    let (startup_errors, script_errors) = io::pipe()?;

    let mut command = Command::new("/bin/sh");
    command.args(["-c", LAUNCH_SCRIPT]).arg(program).args(arguments);
    // Chromium cannot sandbox itself when it runs as root.
    if geteuid().is_root() {
        command.arg("--no-sandbox");
    }
    command.env("TMPDIR", profile);
    // In its own process group the browser does not get the terminal's Ctrl-C, so it can finish the pages in flight.
    command.process_group(0);
    command.stdin(input).stdout(output).stderr(script_errors);
    Ok((command.spawn()?, Box::new(startup_errors)))
}

/// Kills the browser's process group.
pub fn kill(child: &mut Child) {
    // This fails if the group has already exited. No other process can have its id until it is waited for.
    _ = kill_process_group(Pid::from_child(child), Signal::KILL);
}
