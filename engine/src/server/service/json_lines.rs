//! The routes that stream a run's records, pages or changes as JSON Lines. A reply of any length takes little memory.
//!
//! An error after the reply has begun closes the connection before the last chunk, which a client reports as a failure.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use hyper::header::CONTENT_TYPE;
use hyper::{StatusCode, Uri};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::{NamedCrawl, Shared};
use crate::monitor;
use crate::server::api::{ApiError, blocking};
use crate::server::query::Query;
use crate::service::ServedCrawl;
use crate::store::Runs;

/// How many replies may be streamed at once, each from a thread of its own. Any other waits.
pub const MAX_STREAMS: usize = 16;
const CHUNK_BYTES: usize = 64 << 10;
/// A client that reads nothing for this long is given up on.
const MAX_STALL: Duration = Duration::from_secs(60);

/// Answers with what `engine export` prints.
pub async fn records(
    State(shared): State<Arc<Shared>>,
    NamedCrawl(crawl): NamedCrawl,
    uri: Uri,
) -> Result<Response, ApiError> {
    let query = Query::from_uri(&uri);
    let kind = query.get("kind").map(str::to_owned);
    let stored = blocking(move || query.run(&open_runs(&crawl)?)).await?;
    stream(&shared, move |lines| {
        stored.runs().each_record(stored.run().number, |record| {
            if kind.as_ref().is_none_or(|kind| *kind == record.kind) { lines.write(&record.json) } else { Ok(()) }
        })
    })
    .await
}

/// Answers with what `engine export --pages` prints.
pub async fn pages(
    State(shared): State<Arc<Shared>>,
    NamedCrawl(crawl): NamedCrawl,
    uri: Uri,
) -> Result<Response, ApiError> {
    let stored = blocking(move || Query::from_uri(&uri).run(&open_runs(&crawl)?)).await?;
    stream(&shared, move |lines| {
        stored.runs().each_page(stored.run().number, |page| lines.write(&serde_json::to_string(&page)?))
    })
    .await
}

/// Answers with what `engine changes --json` prints.
pub async fn changes(
    State(shared): State<Arc<Shared>>,
    NamedCrawl(crawl): NamedCrawl,
    uri: Uri,
) -> Result<Response, ApiError> {
    let config = crawl.config();
    let (runs, run) = blocking(move || {
        let runs = open_runs(&crawl)?;
        let run = finished_run(&runs, &Query::from_uri(&uri))?;
        Ok((runs, run))
    })
    .await?;

    stream(&shared, move |lines| {
        for change in monitor::significant_changes(&*runs, run, &config.change_fields)? {
            lines.write(&serde_json::to_string(&change?)?)?;
        }
        Ok(())
    })
    .await
}

fn open_runs(crawl: &ServedCrawl) -> Result<Arc<dyn Runs>> {
    Ok(crawl.open_runs()?.ok_or_else(|| ApiError::not_found("there is no run yet"))?)
}

/// Returns the number of the run that the query names, which must have finished, or else that of the latest which has.
fn finished_run(runs: &Arc<dyn Runs>, query: &Query) -> Result<u32> {
    if query.get("run").is_none() {
        let latest = runs.last_finished()?.ok_or_else(|| ApiError::not_found("no run has finished yet"))?;
        return Ok(latest.number);
    }
    let stored = query.run(runs)?;
    let number = stored.run().number;
    if stored.run().finished.is_none() {
        return Err(ApiError::new(StatusCode::CONFLICT, format_args!("run {number} has not finished")).into());
    }
    Ok(number)
}

/// Returns a response whose body is the lines that `write` produces on another thread.
async fn stream(
    shared: &Shared,
    write: impl FnOnce(&mut Lines) -> Result<()> + Send + 'static,
) -> Result<Response, ApiError> {
    let permit = Arc::clone(&shared.streams).acquire_owned().await.map_err(anyhow::Error::from)?;
    let (sender, mut receiver) = mpsc::channel(1);
    let mut lines = Lines { chunk: String::new(), sender, runtime: Handle::current() };
    let produce = move || {
        let _permit = permit;
        let last_piece = match write(&mut lines).and_then(|()| lines.flush()) {
            Ok(()) => Piece::End,
            Err(error) => Piece::Error(error),
        };
        // The client may have gone.
        _ = lines.send(last_piece);
    };
    std::thread::Builder::new().name("reply".to_owned()).spawn(produce).context("cannot start a thread")?;

    let chunks = futures_util::stream::poll_fn(move |context| {
        receiver.poll_recv(context).map(|piece| match piece {
            Some(Piece::Chunk(chunk)) => Some(Ok(chunk)),
            Some(Piece::End) => None,
            Some(Piece::Error(error)) => {
                tracing::warn!("a reply has been cut short: {error:#}");
                Some(Err(error))
            }
            None => Some(Err(anyhow!("the reply has been given up"))),
        })
    });
    Ok(([(CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(chunks)).into_response())
}

/// What the thread that produces a reply passes to the connection.
enum Piece {
    Chunk(String),
    /// The reply is complete. Without this, a thread that gave up would look like one that had finished.
    End,
    Error(anyhow::Error),
}

/// Collects the lines of a reply into chunks. Its methods block while the client is behind.
struct Lines {
    chunk: String,
    sender: mpsc::Sender<Piece>,
    runtime: Handle,
}

impl Lines {
    fn write(&mut self, line: &str) -> Result<()> {
        self.chunk.push_str(line);
        self.chunk.push('\n');
        if self.chunk.len() >= CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let chunk = std::mem::take(&mut self.chunk);
        self.send(Piece::Chunk(chunk))
    }

    fn send(&self, piece: Piece) -> Result<()> {
        let sent = self.runtime.block_on(self.sender.send_timeout(piece, MAX_STALL));
        sent.map_err(|_| anyhow!("the client has stopped reading"))
    }
}
