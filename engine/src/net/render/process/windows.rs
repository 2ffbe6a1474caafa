//! Starts the browser on Windows, where it inherits its pipes and is told their handles in an argument.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

/// Creates the profile folder and starts the browser. It also returns where the errors of a failed start can be read.
pub fn launch(
    program: &Path,
    arguments: &[String],
    profile: &Path,
    input: PipeReader,
    output: PipeWriter,
) -> io::Result<(Child, Box<dyn Read + Send>)> {
    fs::create_dir(profile)?;
    let log_path = profile.join("log");

    let mut command = Command::new(program);
    command.args(arguments);
    command.arg(format!("--remote-debugging-io-pipes={},{}", let_inherit(&input)?, let_inherit(&output)?));
    // In its own process group the browser does not get the console's Ctrl-C, so it can finish the pages in flight.
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&log_path)?);
    let startup_errors = File::open(&log_path)?;
    Ok((command.spawn()?, Box::new(startup_errors)))
}

/// Lets the next child process inherit one end of a pipe, and returns the number that the child knows it by.
#[allow(unsafe_code)]
fn let_inherit(pipe: &impl AsRawHandle) -> io::Result<usize> {
    let handle = pipe.as_raw_handle();
    // SAFETY: The handle is open for as long as `pipe` is borrowed, and the call changes only one of its flags.
    if unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) } == 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(handle.addr())
}

/// Kills the browser. Its other processes exit when they lose their connection to it.
pub fn kill(child: &mut Child) {
    // This fails only if the browser has already exited.
    _ = child.kill();
}
