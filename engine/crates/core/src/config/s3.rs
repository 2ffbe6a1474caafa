//! `s3://` URLs, which name an object or a prefix in a bucket.

use std::fmt;

/// The advice for a URL that cannot be used.
pub(super) const S3_HELP: &str = "write s3://bucket/path, and give the server and the credentials in AWS_ variables";

/// A place in an S3 bucket. The server and the credentials come from the environment.
#[derive(Clone, Debug, PartialEq)]
pub struct S3Url {
    /// The bucket's name.
    pub bucket: String,
    /// The object's key or the prefix, as it was written, with no slash at either end. A prefix may be empty.
    pub key: String,
}

impl S3Url {
    /// Returns whether `text` is meant as such a URL.
    pub(super) fn has_scheme(text: &str) -> bool {
        text.get(.."s3://".len()).is_some_and(|scheme| scheme.eq_ignore_ascii_case("s3://"))
    }

    /// Parses text that [has the scheme](Self::has_scheme). The error never repeats it, since it may hold a secret.
    pub(super) fn parse(text: &str) -> Result<Self, &'static str> {
        let location = text["s3://".len()..].trim_end_matches('/');
        let (bucket, key) = location.split_once('/').unwrap_or((location, ""));
        if bucket.is_empty() || !bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte)) {
            return Err("this s3:// URL does not start with the name of a bucket");
        }
        let has_odd_part = key.split('/').any(|part| matches!(part, "" | "." | ".."));
        if !key.is_empty() && (has_odd_part || key.contains(char::is_control)) {
            return Err("this s3:// URL has an empty part, a dot or a control character in its path");
        }
        Ok(Self { bucket: bucket.to_owned(), key: key.to_owned() })
    }

    /// Returns the URL of the object `name` under this prefix.
    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        let key = if self.key.is_empty() { name.to_owned() } else { format!("{}/{name}", self.key) };
        Self { bucket: self.bucket.clone(), key }
    }
}

impl fmt::Display for S3Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.key)
    }
}
