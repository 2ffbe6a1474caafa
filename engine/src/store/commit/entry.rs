//! The queue section of a commit: what it adds to the queue and takes from it.

use anyhow::{Context, Result};
use bincode::{BorrowDecode, Encode};

use super::{FrameDraft, Section, decode, encode, from_bytes};
use scrape_core::model::{Fingerprint, HostId, Priority, Request, RequestId, SiteStats};

#[derive(Encode, BorrowDecode)]
pub enum Entry<'a> {
    /// Gives the next id to this host.
    Host(&'a str),
    /// Followed by the request: its length as a little-endian u32, then its encoding.
    Queued {
        host: HostId,
        priority: Priority,
        fingerprint: Option<Fingerprint>,
    },
    Done {
        host: HostId,
        request_id: RequestId,
        counts: SiteStats,
        answered_on: Option<u16>,
    },
    /// A fingerprint of something other than a queued request.
    Seen(Fingerprint),
    Adopted(&'a str),
    /// Every earlier failure has been queued again, and its page log entry no longer stands.
    Reopened,
    Replayed {
        host: HostId,
        counts: SiteStats,
    },
}

/// Calls `visit` with each entry of a queue section that starts at byte `start` of the log, and the place just after it.
pub fn entries<'a>(
    section: &'a [u8],
    start: u64,
    mut visit: impl FnMut(Entry<'a>, RequestId) -> Result<()>,
) -> Result<()> {
    let mut rest = section;
    while !rest.is_empty() {
        let entry = decode(&mut rest)?;
        let request_id = RequestId(start + (section.len() - rest.len()) as u64);
        if let Entry::Queued { .. } = entry {
            let skipped =
                rest.split_first_chunk().and_then(|(length, after)| after.get(u32::from_le_bytes(*length) as usize..));
            rest = skipped.context("a queued request runs past the end of its commit")?;
        }
        visit(entry, request_id)?;
    }
    Ok(())
}

/// The encoded request at the place that [`entries`] gave for a section that starts at 0.
pub fn request_at(section: &[u8], at: u64) -> &[u8] {
    let (length, rest) = section[at as usize..].split_first_chunk().expect("`entries` has checked it");
    &rest[..u32::from_le_bytes(*length) as usize]
}

pub fn requests(section: &[u8]) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    entries(section, 0, |entry, RequestId(at)| {
        if let Entry::Queued { .. } = entry {
            requests.push(from_bytes(request_at(section, at))?);
        }
        Ok(())
    })?;
    Ok(requests)
}

pub fn write_request(frame: &mut FrameDraft, host: HostId, fingerprint: Option<Fingerprint>, request: &Request) {
    frame.push(Section::Queue, &Entry::Queued { host, priority: request.priority, fingerprint });
    let section = frame.section(Section::Queue);
    let start = section.len() + 4;
    section.resize(start, 0);
    encode(request, section);
    let length = (section.len() - start) as u32;
    section[start - 4..start].copy_from_slice(&length.to_le_bytes());
}
