//! Gives a URL a readable relative path, such as `shop.example/manuals/kettle.pdf`.
//!
//! The path is valid on Linux, macOS and Windows, and cannot lead out of its folder. It depends on nothing that was
//! saved earlier. Whenever it leaves out or alters any part of the URL, it gains a hash of the URL, so two URLs never
//! share one, even where names ignore case.

use percent_encoding::percent_decode_str;
use sha2::{Digest, Sha256};
use url::Url;

use crate::text::hex;

/// Windows limits a whole path to 260 characters, of which the user's own folder needs some.
const MAX_HOST_BYTES: usize = 50;
const MAX_FOLDERS_BYTES: usize = 60;
const MAX_STEM_BYTES: usize = 70;
const MAX_EXTENSION_BYTES: usize = 8;
const HASH_BYTES: usize = 6;
/// The extensions of programs that serve files, which say nothing about the file that is served.
const SCRIPT_EXTENSIONS: [&str; 9] = ["php", "asp", "aspx", "ashx", "axd", "jsp", "cgi", "cfm", "do"];

/// Returns the path of the Markdown file for a page. `distinction` tells apart several files for one URL, and is empty
/// for the first.
pub fn for_markdown(url: &Url, distinction: &str) -> String {
    let mut name = Name::in_folder_of(url);
    let last_segment = last_segment(url);
    // `index` stands for the page whose URL ends in a slash.
    name.is_exact &= last_segment != "index" && distinction.is_empty();
    let stem = name.clean(if last_segment.is_empty() { "index" } else { &last_segment }, MAX_STEM_BYTES);
    name.finish(&stem, "md", distinction)
}

/// What a response says about the file that it holds.
#[derive(Default)]
pub struct FileHints<'a> {
    /// A name for it, from `Content-Disposition` or from the URL that a redirect led to.
    pub suggested_name: Option<&'a str>,
    /// The usual extension of its media type.
    pub extension: Option<&'a str>,
    /// What else tells its request from others for the URL, such as a body. It is usually empty.
    pub distinction: &'a str,
}

/// Returns the path of a downloaded file. The hints are used only if the URL does not end in a file's name.
pub fn for_download(url: &Url, hints: &FileHints) -> String {
    let mut name = Name::in_folder_of(url);
    let last_segment = last_segment(url);
    let own_name = split_file_name(&last_segment);
    name.is_exact &= own_name.is_some() && hints.distinction.is_empty();

    let suggested_name = hints.suggested_name.and_then(|path| path.rsplit(['/', '\\']).next());
    let (stem, extension) = own_name.or(suggested_name.and_then(split_file_name)).unwrap_or_else(|| {
        let stem = if last_segment.is_empty() { "index" } else { &last_segment };
        (stem, hints.extension.unwrap_or("bin"))
    });
    let stem = name.clean(stem, MAX_STEM_BYTES);
    let extension = name.clean(extension, MAX_EXTENSION_BYTES);
    name.finish(&stem, &extension, hints.distinction)
}

/// Returns the extension of the file that a URL names, in lower case.
pub fn extension(url: &Url) -> Option<String> {
    split_file_name(&last_segment(url)).map(|(_, extension)| extension.to_ascii_lowercase())
}

/// Returns the last segment of a URL's path, decoded.
pub fn last_segment(url: &Url) -> String {
    decode(url.path().rsplit('/').next().unwrap_or_default())
}

fn decode(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into_owned()
}

/// Splits a name into its stem and its extension, if it has one that can say what a file holds.
fn split_file_name(name: &str) -> Option<(&str, &str)> {
    let (stem, extension) = name.rsplit_once('.')?;
    let is_extension = extension.len() <= MAX_EXTENSION_BYTES
        && extension.bytes().all(|byte| byte.is_ascii_alphanumeric())
        && extension.bytes().any(|byte| byte.is_ascii_alphabetic())
        && !SCRIPT_EXTENSIONS.iter().any(|script| extension.eq_ignore_ascii_case(script));
    (is_extension && !stem.is_empty()).then_some((stem, extension))
}

/// A path that is being built.
struct Name<'a> {
    url: &'a Url,
    /// The folders, each followed by a slash.
    folders: String,
    /// Whether the path so far says all that the URL does, in characters that no file system confuses.
    is_exact: bool,
}

impl<'a> Name<'a> {
    /// Begins with a folder for the URL's host, and one for each segment of its path but the last.
    fn in_folder_of(url: &'a Url) -> Self {
        let is_exact = url.query().is_none() && url.fragment().is_none() && !url.path().contains('%');
        let mut name = Self { url, folders: String::new(), is_exact };

        let mut host = name.clean(url.host_str().unwrap_or_default(), MAX_HOST_BYTES);
        name.is_exact &= !host.contains('_');
        // Plain HTTP shows as port 80, so that the two schemes differ.
        if let Some(port) = url.port_or_known_default().filter(|&port| url.scheme() != "https" || port != 443) {
            name.is_exact &= (url.scheme() == "https") == (port == 443);
            host += &format!("_{port}");
        }

        let (folder_path, _) = url.path().rsplit_once('/').unwrap_or_default();
        let mut folders = String::new();
        for segment in folder_path.split('/').skip(1) {
            let room = MAX_FOLDERS_BYTES.saturating_sub(folders.len());
            if room == 0 {
                name.is_exact = false;
                break;
            }
            // Every file has an extension and no folder does, so a file and a folder never share a name.
            let segment = decode(segment);
            let has_extension = segment.split_once('.').is_some_and(|(_, end)| end.contains(char::is_alphabetic));
            name.is_exact &= !has_extension;
            folders += &name.clean(&if has_extension { segment.replace('.', "_") } else { segment }, room);
            folders.push('/');
        }
        name.folders = format!("{host}/{folders}");
        name
    }

    /// Returns `text` as one part of a path, of about `max_bytes` at most.
    fn clean(&mut self, text: &str, max_bytes: usize) -> String {
        let is_safe = |character: char| character.is_alphanumeric() || matches!(character, '_' | '.');
        // Each run of other characters becomes one hyphen.
        let words: Vec<&str> = text.split(|character| !is_safe(character)).filter(|word| !word.is_empty()).collect();
        let joined = words.join("-");
        // A leading dot hides a file, a leading hyphen reads as a flag, and Windows drops a trailing dot.
        let mut part = joined[..joined.floor_char_boundary(max_bytes)].trim_matches(['.', '-']).to_owned();
        if part.is_empty() || is_windows_device(&part) {
            part.insert(0, '_');
        }

        let is_unambiguous = |byte: u8| byte.is_ascii() && !byte.is_ascii_uppercase();
        self.is_exact &= part == text && part.bytes().all(is_unambiguous);
        part
    }

    fn finish(self, stem: &str, extension: &str, distinction: &str) -> String {
        if self.is_exact {
            return format!("{}{stem}.{extension}", self.folders);
        }
        // No exact name has two hyphens in a row, so a site cannot choose a URL whose exact name is another's hashed
        // one.
        let hash = Sha256::new().chain_update(self.url.as_str()).chain_update(" ").chain_update(distinction).finalize();
        format!("{}{stem}--{}.{extension}", self.folders, hex(&hash[..HASH_BYTES]))
    }
}

/// Returns whether Windows takes a name for a device, as it does whatever the name's extension is.
fn is_windows_device(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default().to_ascii_lowercase();
    let port_number = stem.strip_prefix("com").or(stem.strip_prefix("lpt"));
    let is_port = port_number.is_some_and(|number| number.chars().count() == 1 && number.starts_with(char::is_numeric));
    is_port || matches!(stem.as_str(), "con" | "prn" | "aux" | "nul")
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use regex::Regex;

    use super::*;

    /// Returns the name of a download, with `#` in place of any hash.
    fn shown(url: &str, suggested_name: Option<&str>) -> String {
        let hints = FileHints { suggested_name, extension: Some("png"), distinction: "" };
        let name = for_download(&url.parse().unwrap(), &hints);
        Regex::new(r"--[0-9a-f]{12}\.").unwrap().replace(&name, "#.").into_owned()
    }

    #[test]
    fn a_name_reads_like_its_url() {
        assert_eq!(shown("https://a.example/v1.2/kettle.pdf", Some("x.exe")), "a.example/v1.2/kettle.pdf");
        assert_eq!(shown("http://a.example/data.tar.gz", None), "a.example_80/data.tar.gz");
        assert_eq!(shown("https://a.example/Annual%20Report.PDF?v=2", None), "a.example/Annual-Report#.PDF");
        assert_eq!(shown("https://a.example/报告/été.pdf", None), "a.example/报告/été#.pdf");
        assert_eq!(shown("https://a.example/get.php?id=7", Some("..\\..\\Q3 plan.xlsx")), "a.example/Q3-plan#.xlsx");
        assert_eq!(shown("https://a.example/images/42", None), "a.example/images/42#.png");
        assert_eq!(shown("https://a.example/aux/con.txt", None), "a.example/_aux/_con#.txt");
        assert_eq!(for_markdown(&"https://a.example/docs/".parse().unwrap(), ""), "a.example/docs/index.md");
    }

    #[test]
    fn any_two_urls_get_different_safe_paths() {
        const PIECES: [&str; 20] = [
            "a", "A", "/", "/", ".", "..", "%2e", "%2F", "%5C", ".md", ".pdf", "index", "?q", "con", " ", ":", "é",
            "e\u{301}", "%00", "-",
        ];
        let safe_part = Regex::new(r"^[\w&&[^.]][\w.-]*$").unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut owners = HashMap::new();
        for _ in 0..20_000 {
            let repeats = if rng.u8(..) == 0 { 300 } else { 1 };
            let path: String = (0..rng.usize(0..6)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
            let scheme = if rng.bool() { "http" } else { "https" };
            let url: Url = format!("{scheme}://a.example/{}", path.repeat(repeats)).parse().unwrap();

            for (kind, name) in [for_markdown(&url, ""), for_download(&url, &FileHints::default())].iter().enumerate() {
                assert!(name.len() < 220, "{name}");
                for part in name.split('/') {
                    assert!(safe_part.is_match(part) && !part.ends_with('.') && !is_windows_device(part), "{name}");
                }
                assert_eq!(*owners.entry((kind, name.to_lowercase())).or_insert(url.clone()), url, "{name}");
            }
        }
        for (kind, name) in owners.keys() {
            for (end, _) in name.match_indices('/') {
                assert!(!owners.contains_key(&(*kind, name[..end].to_owned())), "{name} is inside a file");
            }
        }
    }
}
