//! A `seeds_file`, which stays open and is read again each time that its URLs are wanted.

use std::fs::File;
use std::hash::Hasher;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use siphasher::sip::SipHasher13;

use super::seed_list::List;
use crate::charset;

const BLOCK: u64 = 1 << 20;

#[derive(Debug)]
pub struct SeedFile {
    pub path: PathBuf,
    content: Content,
    encoding: &'static Encoding,
    /// Of its bytes.
    pub digest: u64,
    pub is_text: bool,
}

#[derive(Debug)]
enum Content {
    File(File),
    /// A pipe can be read only once.
    Piped(Vec<u8>),
}

impl Content {
    fn bytes(&self) -> io::Result<Box<dyn Read + Send + '_>> {
        match self {
            Self::File(file) => (&*file).rewind().map(|()| Box::new(file) as _),
            Self::Piped(bytes) => Ok(Box::new(&bytes[..])),
        }
    }
}

impl SeedFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (mut file, mut piped) = (File::open(path)?, Vec::new());
        let content = match file.metadata()?.is_file() {
            true => Content::File(file),
            false => file.read_to_end(&mut piped).map(|_| Content::Piped(piped))?,
        };
        // The encoding shows at the start, and in the first block that is not ASCII.
        let (mut bytes, mut digest, mut sample, mut block) =
            (content.bytes()?, SipHasher13::new(), Vec::new(), Vec::new());
        let mut has_foreign = false;
        while bytes.by_ref().take(BLOCK).read_to_end(&mut block)? > 0 {
            digest.write(&block);
            if sample.is_empty() || !(has_foreign || block.is_ascii()) {
                has_foreign = !block.is_ascii();
                sample.extend_from_slice(&block);
            }
            block.clear();
        }
        drop(bytes);
        let is_text =
            ![&b"PK\x03\x04"[..], b"\xd0\xcf\x11\xe0", b"\x1f\x8b"].iter().any(|mark| sample.starts_with(mark));
        let encoding = charset::choose(&sample, None, || None, "");
        Ok(Self { path: path.to_owned(), content, encoding, digest: digest.finish(), is_text })
    }

    /// One reading must end before the next begins.
    pub fn list(&self) -> io::Result<List<'_>> {
        let ending = self.path.extension().unwrap_or_default().to_ascii_lowercase();
        let mut decoder = DecodeReaderBytesBuilder::new();
        List::read(
            decoder.encoding(Some(self.encoding)).build(self.content.bytes()?),
            ending == "csv" || ending == "tsv",
        )
    }
}
