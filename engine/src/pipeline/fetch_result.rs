//! What one attempt at a request has produced. It is passed from stage 5 to stage 10.

use std::sync::Arc;
use std::time::Duration;

use scrape_core::archive::Extent;
use scrape_core::model::{Failure, SkipReason, Timestamp};
use scrape_core::page::{Download, Page};
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::sitemap::Sitemap;
use scrape_sandbox::Calls;
use url::Url;

use super::download::SavedFile;
use super::enrich::{EnrichedSite, ResponseHead};

/// How an attempt went, and as much of its response as anything wants.
pub struct FetchResult {
    /// How the attempt ended, in the terms that decide retries and the host's rate.
    pub outcome: AttemptOutcome,
    /// Why the attempt failed, if it did. An error status is a failure, though its page may still be read.
    pub failure: Option<Failure>,
    /// The response's status, if there was a response.
    pub status: Option<u16>,
    /// The media type that the response declared.
    pub media_type: Option<String>,
    /// The length of the body, as far as it is known.
    pub bytes: u64,
    /// How long the attempt took.
    pub elapsed: Duration,
    /// When the attempt ended.
    pub ended_at: Timestamp,
    /// Whether the attempt has added to a partial download, even if it then failed.
    pub has_made_progress: bool,
    pub(super) content: Content,
    /// A response that is kept for the archive, and is no page for links or plugins.
    pub(super) archive_only: Option<Box<ArchiveOnly>>,
    /// The response's version and headers, if the enricher has selected the request.
    pub(super) head: Option<Box<ResponseHead>>,
    /// The calls to `prepare` and `judge` for this attempt.
    pub(super) calls: Calls,
    /// What stage 8 has found out.
    pub(super) enriched_site: Option<Box<dyn EnrichedSite>>,
}

/// What a response holds for the later stages.
pub enum Content {
    /// There was no response, or nothing wants its body.
    Nothing,
    /// The response redirects to this URL.
    Redirect(Url),
    /// A page for the plugins and for links.
    Page(Box<Download>),
    /// Such a page once the plugins have accepted it, with whatever they have had parsed.
    Judged(Arc<Page>),
    /// There was no request, because the config has been edited to leave it out.
    Barred(SkipReason),
    /// The entries of a sitemap or a feed.
    Sitemap(Box<Sitemap>),
    /// A file that has been saved. If it `is_unchanged`, an earlier run did that, and the server has not sent it again.
    File { file: Box<SavedFile>, is_unchanged: bool },
}

/// A response that only the archive wants.
pub struct ArchiveOnly {
    pub download: Download,
    /// Whether `download` has the whole body.
    pub extent: Extent,
}

impl FetchResult {
    /// Returns the result of an attempt that has had no response yet.
    pub(super) fn empty() -> Self {
        Self {
            outcome: AttemptOutcome::Permanent,
            failure: None,
            status: None,
            media_type: None,
            bytes: 0,
            elapsed: Duration::ZERO,
            ended_at: Timestamp::now(),
            has_made_progress: false,
            content: Content::Nothing,
            archive_only: None,
            head: None,
            calls: Calls::default(),
            enriched_site: None,
        }
    }

    /// Returns the result for a page that fails for good with no response.
    pub fn failed(failure: Failure) -> Self {
        Self { failure: Some(failure), ..Self::empty() }
    }

    /// Returns about how much memory it holds.
    pub fn size_bytes(&self) -> usize {
        if let Some(archive_only) = &self.archive_only {
            return archive_only.download.body.len();
        }
        match self.content {
            Content::Nothing | Content::File { .. } => 0,
            _ => self.bytes as usize,
        }
    }

    /// Moves the content out, and leaves [`Content::Nothing`].
    pub(super) fn take_content(&mut self) -> Content {
        std::mem::replace(&mut self.content, Content::Nothing)
    }
}
