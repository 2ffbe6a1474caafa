//! Which run a start opens.

use std::time::Duration;

use anyhow::{Result, bail};

use super::Run;
use scrape_core::model::Timestamp;
use scrape_core::text;

#[derive(Clone, Copy, Debug)]
pub enum OpenMode {
    /// The unfinished run, unless it began longer ago than this or from other `--seed` flags. Otherwise the next.
    Resume {
        within: Option<Duration>,
    },
    Fresh,
    /// The latest crawl, with its failures queued again.
    RetryFailed,
    /// The latest crawl, even if it has finished.
    Reopen,
    /// The next run, for pages from an archive. It is never resumed, and an unfinished crawl before it still can be.
    Replay,
}

impl OpenMode {
    /// Whether it is the `latest` crawl, and not the next. It says why an unfinished one is left.
    pub fn goes_on_with(self, latest: Option<&Run>, seed_flags: &[String]) -> Result<bool> {
        let Some(latest @ &Run { number, started_at, finished, .. }) = latest else {
            if matches!(self, Self::RetryFailed) {
                bail!("there is no run whose failures could be retried");
            }
            return Ok(false);
        };
        let age = Timestamp::now().since(started_at);
        // The queue is held to the scope that the seeds give, so going on from other seeds would empty it.
        let its_seeds = (latest.seed_flags != seed_flags).then(|| match &latest.seed_flags[..] {
            [] => "the config's seeds".to_owned(),
            flags => format!("--seed {}", flags.join(" --seed ")),
        });
        match self {
            Self::RetryFailed | Self::Reopen if let Some(seeds) = its_seeds => {
                bail!("run {number} began from {seeds}, and must be retried from the same")
            }
            Self::Resume { .. } if let (None, Some(seeds)) = (finished, its_seeds) => {
                tracing::info!("Run {number} is unfinished, but began from {seeds}. It is left as it is.");
            }
            Self::Resume { within: Some(limit) } if finished.is_none() && age > limit => tracing::info!(
                "Run {number} is unfinished, but began {} ago, which is past `resume_within`. It is left as it is.",
                text::duration(age)
            ),
            Self::Resume { .. } => return Ok(finished.is_none()),
            Self::RetryFailed | Self::Reopen => return Ok(true),
            Self::Fresh | Self::Replay => {}
        }
        Ok(false)
    }
}
