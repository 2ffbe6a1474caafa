//! The S3 client. An object appears whole or not at all, and only one part of it is in memory at a time.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::path::Path as ObjectPath;
use object_store::{Attribute, Attributes, ClientOptions, MultipartUpload, ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;
use rustls::pki_types::CertificateDer;
use scrape_core::config::{Config, S3Url};
use tokio::sync::Semaphore;
use tokio::task::block_in_place;

use crate::net::tls;

/// S3 takes no smaller part, except for the last.
const MIN_PART_BYTES: u64 = 5 << 20;
/// S3 takes no more parts than this for one object.
const MAX_PARTS: u64 = 10_000;
/// How many uploads of one crawl run at once, each with a part in memory.
const MAX_UPLOADS: usize = 4;
const MAX_RETRIES: usize = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The time limit for one request, which sends one part at most.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);

/// One crawl's access to its buckets. It connects only when it is used.
pub struct S3 {
    connector: Connector,
    buckets: Mutex<HashMap<String, Arc<AmazonS3>>>,
    upload_slots: Semaphore,
}

/// Makes HTTP clients that trust the same certificate authorities as the crawl.
#[derive(Clone, Debug)]
struct Connector {
    extra_roots: Vec<CertificateDer<'static>>,
}

impl Connector {
    fn client(&self) -> Result<reqwest::Client> {
        let builder =
            reqwest::Client::builder().tls_backend_preconfigured(tls::client_config(self.extra_roots.clone())?);
        Ok(builder.connect_timeout(CONNECT_TIMEOUT).timeout(REQUEST_TIMEOUT).build()?)
    }
}

impl HttpConnector for Connector {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client =
            self.client().map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?;
        Ok(HttpClient::new(client))
    }
}

impl S3 {
    /// Returns the client of a crawl.
    pub fn new(config: &Config) -> Self {
        let connector = Connector { extra_roots: config.http.extra_roots.clone() };
        Self { connector, buckets: Mutex::default(), upload_slots: Semaphore::new(MAX_UPLOADS) }
    }

    fn bucket(&self, name: &str) -> Result<Arc<AmazonS3>> {
        let mut buckets = self.buckets.lock();
        if let Some(bucket) = buckets.get(name) {
            return Ok(Arc::clone(bucket));
        }
        ensure!(super::has_credentials(), "AWS_ACCESS_KEY_ID is not set");
        let retry = RetryConfig { max_retries: MAX_RETRIES, ..RetryConfig::default() };
        let builder = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retry);
        let bucket = Arc::new(builder.with_http_connector(self.connector.clone()).build()?);
        buckets.insert(name.to_owned(), Arc::clone(&bucket));
        Ok(bucket)
    }

    /// Returns the size of an object, or `None` if there is no such object.
    pub async fn size(&self, url: &S3Url) -> Result<Option<u64>> {
        match self.bucket(&url.bucket)?.head(&ObjectPath::parse(&url.key)?).await {
            Ok(object) => Ok(Some(object.size)),
            // A user who may not list the bucket is refused, in place of being told that the object is missing.
            Err(object_store::Error::NotFound { .. } | object_store::Error::PermissionDenied { .. }) => Ok(None),
            Err(error) => Err(describe(error).context(format!("cannot read {url}"))),
        }
    }

    /// Creates or replaces an object with the contents of the file at `source`.
    pub async fn upload(&self, source: &Path, url: &S3Url, media_type: Option<&str>) -> Result<()> {
        let _slot = self.upload_slots.acquire().await;
        self.upload_file(source, url, media_type).await.with_context(|| format!("cannot write {url}"))
    }

    async fn upload_file(&self, source: &Path, url: &S3Url, media_type: Option<&str>) -> Result<()> {
        let bucket = self.bucket(&url.bucket)?;
        let path = ObjectPath::parse(&url.key)?;
        let attributes = Attributes::from_iter(media_type.map(|value| (Attribute::ContentType, value.to_owned())));
        let file = File::open(source)?;
        let length = file.metadata()?.len();
        let part_bytes = MIN_PART_BYTES.max(length.div_ceil(MAX_PARTS));
        if length <= part_bytes {
            bucket.put_opts(&path, read_part(&file, length)?.into(), attributes.into()).await.map_err(describe)?;
            return Ok(());
        }

        let mut upload = bucket.put_multipart_opts(&path, attributes.into()).await.map_err(describe)?;
        let uploaded = upload_parts(&mut *upload, &file, part_bytes).await;
        if uploaded.is_err() {
            // The first error says what is wrong.
            _ = upload.abort().await;
        }
        uploaded
    }
}

async fn upload_parts(upload: &mut dyn MultipartUpload, file: &File, part_bytes: u64) -> Result<()> {
    loop {
        let part = read_part(file, part_bytes)?;
        if part.is_empty() {
            upload.complete().await.map_err(describe)?;
            return Ok(());
        }
        upload.put_part(part.into()).await.map_err(describe)?;
    }
}

/// Reads the next `length` bytes of a file, or as many as it has left.
fn read_part(file: &File, length: u64) -> Result<Vec<u8>> {
    let mut part = Vec::with_capacity(length as usize);
    block_in_place(|| file.take(length).read_to_end(&mut part))?;
    Ok(part)
}

/// Returns the innermost cause alone, since each outer one repeats it at length.
fn describe(error: object_store::Error) -> anyhow::Error {
    anyhow::anyhow!("{}", anyhow::Error::from(error).root_cause())
}
