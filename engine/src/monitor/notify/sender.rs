//! Sends one message by the protocol that its destination needs. It reads and writes no state.

use std::time::Duration;

use scrape_core::config::{Config, Destination};
use scrape_core::policy::domain::host_of;
use tokio::runtime::Handle;

use super::message::Message;
use super::outcome::{Attempts, Failure};
use super::webhook::WebhookClient;
use crate::net::fetch::HttpFetcher;

/// Someone is waiting for the result of a test, so it waits for no answer longer than this.
const MAX_TEST_TIMEOUT: Duration = Duration::from_secs(10);

/// Sends a crawl's messages and its heartbeat. Its methods block.
pub struct Sender<'a> {
    /// The crawl's config.
    pub config: &'a Config,
    /// The client that makes HTTP requests.
    pub fetcher: &'a HttpFetcher,
    /// The runtime on which the requests run.
    pub runtime: &'a Handle,
}

impl Sender<'_> {
    /// Requests the config's heartbeat, if it has one. A failure is only a warning: the service will report it too.
    pub fn send_heartbeat(&self) {
        let Some(heartbeat) = &self.config.heartbeat else { return };
        if let Err(failure) = self.webhook_client(self.attempts(true)).get(heartbeat) {
            tracing::warn!("the heartbeat was not delivered to {}: {}", host_of(&heartbeat.url), failure.reason);
        }
    }

    /// Makes one attempt to send a test message. The error is the reason why it has not reached every recipient.
    pub fn send_test(&self, destination: &Destination) -> Result<(), String> {
        let message = Message::for_test(destination, &self.config.name);
        let timeout = self.config.sites.default().timeout.min(MAX_TEST_TIMEOUT);
        match self.send_with(destination, &message, Attempts { policy: None, timeout }) {
            Ok(refused_recipients) if refused_recipients.is_empty() => Ok(()),
            Ok(refused_recipients) => Err(refused_recipients.join("; ")),
            Err(failure) => Err(failure.reason),
        }
    }

    /// Sends a message. If it is delivered to only some of an email's recipients, it returns a reason for each other.
    pub(super) fn send(
        &self,
        destination: &Destination,
        message: &Message,
        may_retry: bool,
    ) -> Result<Vec<String>, Failure> {
        self.send_with(destination, message, self.attempts(may_retry))
    }

    fn send_with(
        &self,
        destination: &Destination,
        message: &Message,
        attempts: Attempts,
    ) -> Result<Vec<String>, Failure> {
        match destination {
            Destination::Webhook(webhook) => {
                self.webhook_client(attempts).post(webhook, message)?;
                Ok(Vec::new())
            }
            #[cfg(feature = "email")]
            Destination::Email(email) => super::email::send(email, message, &self.config.http.extra_roots, attempts),
            #[cfg(not(feature = "email"))]
            Destination::Email(_) => unreachable!("a build without email refuses a config that has it"),
        }
    }

    fn attempts(&self, may_retry: bool) -> Attempts<'_> {
        Attempts { policy: may_retry.then_some(&self.config.retry), timeout: self.config.sites.default().timeout }
    }

    fn webhook_client<'a>(&'a self, attempts: Attempts<'a>) -> WebhookClient<'a> {
        WebhookClient { fetcher: self.fetcher, runtime: self.runtime, attempts }
    }
}
