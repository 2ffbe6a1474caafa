//! The queue section of a commit, which lists what the commit adds to the queue and removes from it.
//!
//! A queued request follows its entry behind a length, so the queue can be rebuilt without decoding any request.

use anyhow::{Context, Result};
use bincode::{BorrowDecode, Encode};
use scrape_core::model::{Fingerprint, HostId, Priority, Request, RequestId, SiteStats};

use super::{FrameBuffer, Section, decode, encode, from_bytes};

/// The size of the little-endian length that precedes each encoded request.
pub const LENGTH_PREFIX_BYTES: usize = size_of::<u32>();

/// One change to the queue.
#[derive(Encode, BorrowDecode)]
pub enum Entry<'a> {
    /// Gives the next host id to the named host.
    Host(&'a str),
    /// Adds a request to a host's queue. The request's length and its encoding follow the entry.
    Queued { host: HostId, priority: Priority, fingerprint: Option<Fingerprint> },
    /// Removes a finished request, adds `counts` to its host's, and notes the port that answered.
    Done { host: HostId, request_id: RequestId, counts: SiteStats, answered_on: Option<u16> },
    /// Records the fingerprint of something other than a queued request.
    Seen(Fingerprint),
    /// Records a host that a seed has redirected to.
    Adopted(&'a str),
    /// Says that every earlier failure has been queued again, which supersedes its page log entry.
    Reopened,
    /// Adds the counts of a page from an archive to its host's.
    Replayed { host: HostId, counts: SiteStats },
    /// Holds an encoded [`VisitNote`](super::VisitNote) about the page of the next [`Entry::Done`].
    Noted(&'a [u8]),
    /// Says that the page of the next [`Entry::Done`] was taken from an earlier run.
    Reused,
}

/// Calls `visit` with each entry of a queue section and the offset just after it, counting from `section_offset`. For
/// [`Entry::Queued`] that is the offset of the request, which the folder store uses as the request's id.
pub fn each_entry<'a>(
    section: &'a [u8],
    section_offset: u64,
    mut visit: impl FnMut(Entry<'a>, u64) -> Result<()>,
) -> Result<()> {
    let mut remaining = section;
    while !remaining.is_empty() {
        let entry = decode(&mut remaining)?;
        let offset = section_offset + (section.len() - remaining.len()) as u64;
        if let Entry::Queued { .. } = entry {
            (_, remaining) = split_request(remaining).context("a queued request runs past the end of its commit")?;
        }
        visit(entry, offset)?;
    }
    Ok(())
}

/// Splits `bytes`, which start with a length prefix, into an encoded request and what follows it.
fn split_request(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (prefix, after_prefix) = bytes.split_first_chunk()?;
    after_prefix.split_at_checked(u32::from_le_bytes(*prefix) as usize)
}

/// Returns the encoded request at an offset that [`each_entry`] gave for a `section_offset` of 0.
pub fn request_at(section: &[u8], offset: u64) -> &[u8] {
    let (request, _) = split_request(&section[offset as usize..]).expect("`each_entry` has checked the length");
    request
}

/// Decodes every request that a queue section adds.
pub fn decode_requests(section: &[u8]) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    each_entry(section, 0, |entry, offset| {
        if let Entry::Queued { .. } = entry {
            requests.push(from_bytes(request_at(section, offset))?);
        }
        Ok(())
    })?;
    Ok(requests)
}

/// Appends an [`Entry::Queued`] and its request to the queue section.
pub fn write_request(frame: &mut FrameBuffer, host: HostId, fingerprint: Option<Fingerprint>, request: &Request) {
    frame.push(Section::Queue, &Entry::Queued { host, priority: request.priority, fingerprint });

    // The length is known only after encoding, so room is left for it.
    let section = frame.section_mut(Section::Queue);
    let prefix_start = section.len();
    let request_start = prefix_start + LENGTH_PREFIX_BYTES;
    section.resize(request_start, 0);
    encode(request, section);

    let length = (section.len() - request_start) as u32;
    section[prefix_start..request_start].copy_from_slice(&length.to_le_bytes());
}
