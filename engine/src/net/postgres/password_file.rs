//! Looks up a password in a file such as `~/.pgpass`, whose lines are `host:port:database:user:password`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Returns the password on the first line that matches `wanted`, which is the host, port, database and user. The error
/// says why the file gives none.
pub(super) fn find(path: &Path, wanted: [&str; 4]) -> Result<Vec<u8>> {
    let name = path.display();
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {name}"))?;
    ensure!(metadata.is_file(), "{name} is not a plain file");
    #[cfg(unix)]
    ensure!(
        std::os::unix::fs::MetadataExt::mode(&metadata) & 0o077 == 0,
        "{name} is ignored because other users have access to it; run chmod 600 on it"
    );

    let content = fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let password = content.split(|&byte| byte == b'\n').find_map(|line| password_on_line(line, wanted));
    password.with_context(|| format!("{name} has no line for {}", wanted.join(":")))
}

fn password_on_line(line: &[u8], wanted: [&str; 4]) -> Option<Vec<u8>> {
    let mut rest = line.strip_suffix(b"\r").unwrap_or(line);
    if rest.starts_with(b"#") {
        return None;
    }
    for expected in wanted {
        let is_wildcard = rest.starts_with(b"*:");
        let (field, after) = split_field(rest);
        if !is_wildcard && field != expected.as_bytes() {
            return None;
        }
        rest = after?;
    }
    let (password, _) = split_field(rest);
    Some(password)
}

/// Returns the first field, and what follows its colon if it has one. A backslash escapes the next byte.
fn split_field(text: &[u8]) -> (Vec<u8>, Option<&[u8]>) {
    let mut field = Vec::new();
    let mut bytes = text.iter();
    while let Some(&byte) = bytes.next() {
        match byte {
            b':' => return (field, Some(bytes.as_slice())),
            b'\\' => field.push(bytes.next().copied().unwrap_or(b'\\')),
            _ => field.push(byte),
        }
    }
    (field, None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_its_password_only_if_all_four_fields_match() {
        for (line, expected) in [
            (r"\:\:1:5432:shop:me:word", Some("word")),
            ("*:*:*:*:word\r", Some("word")),
            (r"*:*:*:me:a\:b\\c:ignored", Some(r"a:b\c")),
            (r"*:*:*:\*:word", None),
            ("*:*:sho:me:word", None),
            ("*:*:*:me", None),
            ("#*:*:*:*:word", None),
        ] {
            let password = password_on_line(line.as_bytes(), ["::1", "5432", "shop", "me"]);

            assert_eq!(password.as_deref(), expected.map(str::as_bytes), "{line}");
        }
    }
}
