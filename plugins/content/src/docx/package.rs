//! Unpacks the parts of a DOCX file, within a limit on their total size, and follows the relationships between them.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::Read;

use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};
use scrape_plugin_sdk::prelude::*;

use super::xml;

/// The most bytes that are unpacked from one file. Images are not unpacked, so they do not count.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

/// An open DOCX file.
pub struct Package<'a> {
    archive: ZipSliceArchive<&'a [u8]>,
    /// Where each part is and how it is compressed, by its path in lower case.
    entries: HashMap<String, (ZipArchiveEntryWayfinder, CompressionMethod)>,
    bytes_left: u64,
}

/// The parts and URLs that one part refers to.
#[derive(Default)]
pub struct Relationships {
    /// The path of the first part of each type, by the last segment of the type's URL.
    parts: HashMap<String, String>,
    /// The targets outside the file, by their ids.
    urls: HashMap<String, String>,
}

impl Relationships {
    /// Returns the path of the part of a type such as `styles`.
    pub fn part_of_type(&self, part_type: &str) -> Option<&str> {
        self.parts.get(part_type).map(String::as_str)
    }

    /// Returns the URL that has this id.
    pub fn url(&self, id: &str) -> Option<&str> {
        self.urls.get(id).map(String::as_str)
    }
}

impl<'a> Package<'a> {
    /// Reads the archive's list of files.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let archive = ZipArchive::from_slice(bytes).map_err(damaged)?;
        let mut entries = HashMap::new();
        let mut records = archive.entries();
        while let Some(record) = records.next_entry().map_err(damaged)? {
            let path = String::from_utf8_lossy(record.file_path().as_ref()).replace('\\', "/");
            entries.insert(path.to_ascii_lowercase(), (record.wayfinder(), record.compression_method()));
        }
        Ok(Self { archive, entries, bytes_left: MAX_UNPACKED_BYTES })
    }

    /// Returns the text of the part at `path`, or `None` if there is no such part.
    pub fn read(&mut self, path: &str) -> Result<Option<String>> {
        let Some(&(place, method)) = self.entries.get(&path.to_ascii_lowercase()) else { return Ok(None) };
        let entry = self.archive.get_entry(place).map_err(damaged)?;
        let unpacker: Box<dyn Read> = match method {
            CompressionMethod::STORE => Box::new(entry.data()),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(entry.data())),
            _ => return Err(damaged(format!("{path} is compressed in a way that the format does not allow"))),
        };
        // The size that the archive declares may be false, so the bytes are counted as they come.
        let mut bytes = Vec::new();
        entry.verifying_reader(unpacker).take(self.bytes_left + 1).read_to_end(&mut bytes).map_err(damaged)?;
        let Some(bytes_left) = self.bytes_left.checked_sub(bytes.len() as u64) else {
            return Err(Error::new("the DOCX file is too large: its text unpacks to more than 64 MB"));
        };
        self.bytes_left = bytes_left;
        decode(bytes).map(Some)
    }

    /// Returns what `read` makes of the root element of the part of a type, if there is such a part.
    pub fn parse_related<T>(
        &mut self,
        relationships: &Relationships,
        part_type: &str,
        read: impl FnOnce(xml::Node) -> T,
    ) -> Result<Option<T>> {
        let Some(path) = relationships.part_of_type(part_type) else { return Ok(None) };
        let Some(source) = self.read(path)? else { return Ok(None) };
        Ok(Some(read(xml::parse(&source, path)?.root_element())))
    }

    /// Returns the relationships of the part at `path`, or those of the whole file if `path` is empty.
    pub fn relationships(&mut self, path: &str) -> Result<Relationships> {
        let (folder, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let list_path = format!("{folder}_rels/{file}.rels");
        let mut relationships = Relationships::default();
        let Some(source) = self.read(&list_path)? else { return Ok(relationships) };

        for entry in xml::parse(&source, &list_path)?.root_element().children() {
            let Some(target) = entry.attribute("Target") else { continue };
            if entry.attribute("TargetMode") == Some("External") {
                relationships.urls.insert(entry.attribute("Id").unwrap_or_default().to_owned(), target.to_owned());
                continue;
            }
            let part_type = entry.attribute("Type").and_then(|url| url.rsplit('/').next()).unwrap_or_default();
            let part_path = target.strip_prefix('/').map_or_else(|| format!("{folder}{target}"), str::to_owned);
            relationships.parts.entry(part_type.to_owned()).or_insert(part_path);
        }
        Ok(relationships)
    }
}

/// Decodes a part, which is in UTF-8, or in UTF-16 with a byte order mark.
fn decode(bytes: Vec<u8>) -> Result<String> {
    let read_unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).map_err(damaged),
    };
    let units: Vec<u16> = bytes[2..].as_chunks().0.iter().map(|&pair| read_unit(pair)).collect();
    String::from_utf16(&units).map_err(damaged)
}

fn damaged(reason: impl Display) -> Error {
    Error::new(format!("the DOCX file is damaged: {reason}"))
}
