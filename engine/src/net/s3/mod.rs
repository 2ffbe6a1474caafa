//! Stores files in S3, or on any server that speaks its protocol. The usual `AWS_` variables say where and as whom.

#[cfg(feature = "s3")]
mod client;

#[cfg(feature = "s3")]
pub use client::S3;
#[cfg(not(feature = "s3"))]
pub use missing::S3;

/// Any one of these variables says where the credentials come from.
const CREDENTIAL_VARIABLES: [&str; 5] = [
    "AWS_ACCESS_KEY_ID",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_METADATA_ENDPOINT",
];

/// Returns whether the environment names a source of credentials.
///
/// Without one, the client would ask the metadata service of an EC2 instance, and on any other machine would fail
/// slowly and obscurely.
pub fn has_credentials() -> bool {
    CREDENTIAL_VARIABLES.iter().any(|name| std::env::var_os(name).is_some_and(|value| !value.is_empty()))
}

/// What a build without the `s3` feature has in the client's place. A config that would need it is refused.
#[cfg(not(feature = "s3"))]
mod missing {
    use std::path::Path;

    use anyhow::{Result, bail};
    use scrape_core::config::{Config, S3Url};

    pub struct S3;

    impl S3 {
        pub fn new(_config: &Config) -> Self {
            Self
        }

        pub async fn size(&self, url: &S3Url) -> Result<Option<u64>> {
            bail!("this build of the engine cannot read {url}")
        }

        pub async fn upload(&self, _source: &Path, url: &S3Url, _media_type: Option<&str>) -> Result<()> {
            bail!("this build of the engine cannot write {url}")
        }
    }
}
