//! The parsers of the files that users give to the engine.

use std::io::Cursor;
use std::path::Path;

use scrape_core::archive::Archive;
use scrape_core::archive::records::RecordReader;
use scrape_core::config::{Config, RawConfig, ResolveOptions};
use scrape_core::user_file::read_text;
use tempfile::TempDir;
use url::Url;

fn folder_with_file(file_name: &str, data: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().expect("a temporary folder can be created");
    std::fs::write(folder.path().join(file_name), data).expect("a temporary file can be written");
    folder
}

/// Resolves a config that has a file beside it. A mistake in that file is a problem for the user, and not a bug.
fn config_with_file(text: &str, file_name: &str, data: &[u8]) -> (TempDir, Config) {
    let folder = folder_with_file(file_name, data);
    let raw_config = RawConfig::parse(&folder.path().join("fuzz.toml"), text, &[]).expect("the config is valid TOML");
    let mut options = ResolveOptions::new(|_, _| unreachable!("the config names no database"));
    // An empty list of replacements means that the config's own seeds are read.
    options.seeds = Some(&[]);
    (folder, raw_config.resolve(options).0)
}

/// Reads a config as TOML and as JSON, with its schedules, steps and URLs, and checks that its problems can be shown.
pub fn config(data: &[u8]) {
    let path = Path::new("/absent/fuzz.toml");
    let read = match serde_json::from_slice(data) {
        Ok(json) => RawConfig::from_json(path, &json, &[]),
        Err(_) => RawConfig::parse(path, &read_text(data), &[]),
    };
    let options = ResolveOptions::new(|_, _| Ok(Default::default()));
    if let Err(error) = read.and_then(|raw_config| raw_config.resolve(options).1.check()) {
        assert!(!error.to_string().is_empty());
    }
}

/// Checks that no cell of an input can change the host of its row's URL. The first byte tells the table's format.
pub fn tables(data: &[u8]) {
    let file_name = match data.first() {
        Some(b'P') => "in.xlsx",
        Some(b'{') => "in.jsonl",
        _ => "in.csv",
    };
    let text = format!("input = [{{ file = '{file_name}', url = 'http://a.example/{{sku}}?q={{sku}}' }}]");
    let (_folder, config) = config_with_file(&text, file_name, data);

    for input in &config.start.inputs {
        // A row that cannot be read is a problem for the user.
        _ = input.each_row(|row| {
            assert!(row.url().is_none_or(|url| url.host_str() == Some("a.example")));
            assert!(serde_json::from_str::<serde_json::Value>(&row.to_json()).is_ok());
            Ok(())
        });
    }
}

/// Checks that every seed in a `seeds_file` is a usable URL. An input of even length is read as a table.
pub fn seeds(data: &[u8]) {
    let file_name = if data.len().is_multiple_of(2) { "seeds.csv" } else { "seeds.txt" };
    let (_folder, config) = config_with_file(&format!("crawl.seeds_file = \"{file_name}\""), file_name, data);

    let read = config.start.each_file_seed(|url| {
        assert!(url.has_host());
        // The queue keeps a URL as text, and parses it again.
        assert!(Url::parse(url.as_str()).is_ok());
        Ok(())
    });
    read.expect("the file can be read");
}

/// Checks that each WARC record's block has the length that its header declares.
pub fn warc(data: &[u8]) {
    const MAX_BLOCK_BYTES: u64 = 64;

    let file = Cursor::new([b"WARC/1.1\r\nContent-Length:", data].concat());
    let mut records = RecordReader::new(file, MAX_BLOCK_BYTES).expect("memory can be read");
    while let Ok(Some(record)) = records.next_record() {
        assert_eq!(record.field("content-length").map(str::parse), Some(Ok(record.block.len())));
    }
}

/// Checks that no response in a WARC file gives a body that is over the limit.
pub fn archive(data: &[u8]) {
    const MAX_BODY_BYTES: usize = 256;

    let kind = if data.len().is_multiple_of(2) { "response" } else { "revisit" };
    let block = [b"HTTP/1.1 ", data].concat();
    let fields = format!("WARC-Type: {kind}\r\nWARC-Target-URI: http://a.example/\r\nContent-Length: {}", block.len());
    let file = [format!("WARC/1.1\r\n{fields}\r\n\r\n").as_bytes(), &block, b"\r\n\r\n"].concat();
    let folder = folder_with_file("fuzz.warc", &file);

    let mut archive = Archive::open(&folder.path().join("fuzz.warc"), None, MAX_BODY_BYTES).expect("it is a WARC file");
    while let Ok(Some(exchange)) = archive.next_exchange() {
        assert!(exchange.download.body.len() <= MAX_BODY_BYTES);
    }
}
