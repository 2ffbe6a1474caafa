//! Limits how many calls wait for sites at once. One slow host cannot take all the places.

use std::collections::HashMap;

use parking_lot::Mutex;
use scrape_core::policy::domain::host_of;
use url::Url;

use super::CallError;

const MAX_CALLS: usize = 256;
const MAX_CALLS_PER_HOST: usize = 96;

/// The number of calls that are going on for each host.
#[derive(Default)]
pub struct Admission(Mutex<HashMap<String, usize>>);

/// A call's place, which it gives up when it is dropped.
pub struct Permit<'a> {
    admission: &'a Admission,
    host: String,
}

impl Admission {
    /// Gives a call its place, or refuses it at once.
    pub fn admit(&self, url: &Url) -> Result<Permit<'_>, CallError> {
        let host = host_of(url).to_owned();
        let mut counts = self.0.lock();
        if counts.values().sum::<usize>() >= MAX_CALLS {
            return Err(CallError::Busy(format!("{MAX_CALLS} calls are going on, which is the limit")));
        }
        let count = counts.entry(host.clone()).or_default();
        if *count >= MAX_CALLS_PER_HOST {
            return Err(CallError::Busy(format!("{MAX_CALLS_PER_HOST} calls wait for {host}, which is the limit")));
        }
        *count += 1;
        Ok(Permit { admission: self, host })
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut counts = self.admission.0.lock();
        if let Some(count) = counts.remove(&self.host).filter(|&count| count > 1) {
            counts.insert(std::mem::take(&mut self.host), count - 1);
        }
    }
}
