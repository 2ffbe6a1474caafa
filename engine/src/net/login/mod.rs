//! Keeps a crawl logged in. A form login happens before the first request to its site, and again whenever the session
//! has expired. Credentials that a site has rejected are never sent again.

mod form;
mod steps;
mod submit;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use scrape_core::config::{Config, FormLogin};
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::{host_of, without_www};
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{FetchError, media, status_line};
use url::{Position, Url};

use crate::net::fetch::Fetcher;
use crate::net::render::Renderer;
use form::LoginForm;
use submit::LoginOutcome;

/// The time limit for matching one CSS selector against a page.
const SELECT_TIMEOUT: Duration = Duration::from_secs(2);
const UNAUTHORIZED: u16 = 401;

/// A login cannot work, so the run must stop.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct LoginRejected(String);

/// Why a request has no session.
pub enum LoginError {
    /// Logging in failed in a way that another attempt may not.
    Transient(FetchError),
    /// Logging in cannot work.
    Rejected(LoginRejected),
}

impl From<FetchError> for LoginError {
    fn from(mut error: FetchError) -> Self {
        error.failure.detail += " (logging in)";
        Self::Transient(error)
    }
}

/// How many times a form login has succeeded, or why it was rejected. The lock is held while logging in, so that only
/// one request does it and the others wait.
type LoginState = tokio::sync::Mutex<Result<u32, LoginRejected>>;

/// The state of all of one crawl's logins.
pub struct Sessions {
    config: Arc<Config>,
    /// The state of each of the config's form logins, in the same order.
    form_states: Vec<LoginState>,
    /// The hosts that have accepted their Basic or Bearer credentials.
    authenticated_hosts: Mutex<HashSet<String>>,
}

/// The session of a form login, as it was when a request began.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    login: &'a FormLogin,
    state: &'a LoginState,
    /// Which successful login began this session, counting from 1. Zero stands for the time before the first.
    generation: u32,
}

impl Session<'_> {
    /// Returns whether the response to a request shows that the session has expired.
    pub fn is_expired_by(&self, status: Option<u16>, redirect: Option<&Url>, download: Option<&Download>) -> bool {
        status == Some(UNAUTHORIZED)
            || redirect.is_some_and(|target| self.login.is_login_page(target))
            || download.is_some_and(|download| self.is_logged_out_page(download))
    }

    /// Returns whether a page matches the login's `expired` selector or, if there is none, has the login form.
    fn is_logged_out_page(&self, download: &Download) -> bool {
        if !media::is_html(&download.media_type) {
            return false;
        }
        let page = Page::new(download.clone());
        if let Some(css) = &self.login.expired {
            return has_element(&page, css);
        }
        if !LoginForm::may_be_in(&page.text(), self.login) {
            return false;
        }
        if let Some(spec) = &self.login.in_browser {
            return steps::has_login_form(&page, spec);
        }
        let form = LoginForm::find(&page, self.login);
        form.is_some_and(|form| form.has_all_fields(self.login))
    }
}

impl Sessions {
    /// Returns the state of a crawl that has not logged in anywhere yet.
    pub fn new(config: &Arc<Config>) -> Self {
        Self {
            config: Arc::clone(config),
            form_states: config.logins.forms.iter().map(|_| LoginState::new(Ok(0))).collect(),
            authenticated_hosts: Mutex::default(),
        }
    }

    /// Returns the session that `url` needs, after logging in if that has not been done yet. Returns `None` if no form
    /// login covers the URL.
    pub async fn session_for(
        &self,
        fetcher: &impl Fetcher,
        renderer: &Renderer,
        url: &Url,
    ) -> Result<Option<Session<'_>>, LoginError> {
        let forms = &self.config.logins.forms;
        let Some(index) = forms.iter().position(|login| login.covers(url)) else { return Ok(None) };
        let before_first_login = Session { login: &forms[index], state: &self.form_states[index], generation: 0 };
        let session = self.renew(fetcher, renderer, before_first_login).await?;
        Ok(Some(session))
    }

    /// Returns the session that replaces `expired`. It logs in, unless another request has done so in the meantime.
    pub async fn renew<'a>(
        &self,
        fetcher: &impl Fetcher,
        renderer: &Renderer,
        expired: Session<'a>,
    ) -> Result<Session<'a>, LoginError> {
        let mut state = expired.state.lock().await;
        let needs_login = matches!(*state, Ok(generation) if generation == expired.generation);
        if needs_login {
            *state = match self.log_in(fetcher, renderer, expired.login).await? {
                LoginOutcome::LoggedIn => Ok(expired.generation + 1),
                LoginOutcome::Rejected(reason) => {
                    let url_without_query = &expired.login.url[..Position::AfterPath];
                    Err(LoginRejected(format!("cannot log in at {url_without_query}: {reason}")))
                }
            };
        }

        match &*state {
            Ok(generation) => Ok(Session { generation: *generation, ..expired }),
            Err(rejected) => Err(LoginError::Rejected(rejected.clone())),
        }
    }

    /// Makes one attempt to log in. An error means that another attempt may succeed.
    async fn log_in(
        &self,
        fetcher: &impl Fetcher,
        renderer: &Renderer,
        login: &FormLogin,
    ) -> Result<LoginOutcome, FetchError> {
        let config = &self.config;
        let result = match &login.in_browser {
            // This future is large, and most logins do not need it.
            Some(spec) => Box::pin(steps::log_in(config, fetcher, renderer, login, spec)).await,
            None => within_timeout(config, login, submit::log_in(config, fetcher, login)).await,
        };
        match result {
            // Otherwise every queued page would send the password again, with the same result.
            Err(error) if error.outcome == AttemptOutcome::Permanent => {
                Ok(LoginOutcome::Rejected(error.failure.detail))
            }
            result => result,
        }
    }

    /// Fails if a response's status shows that a host's Basic or Bearer credentials are wrong.
    ///
    /// A user with good credentials may be refused one page, but then another page has usually worked first. So a 401
    /// is fatal only if none has. `may_have_worked` says that one could have, in an earlier process.
    pub fn check_credentials(
        &self,
        url: &Url,
        status: Option<u16>,
        may_have_worked: bool,
    ) -> Result<(), LoginRejected> {
        if self.config.logins.credential(url).is_none() {
            return Ok(());
        }

        let host = without_www(host_of(url));
        match status {
            Some(UNAUTHORIZED) if !may_have_worked && !self.authenticated_hosts.lock().contains(host) => {
                let status = status_line(UNAUTHORIZED);
                Err(LoginRejected(format!("{host} refuses the credentials in its [[login]]: it answered {status}")))
            }
            Some(200..300) => {
                self.authenticated_hosts.lock().insert(host.to_owned());
                Ok(())
            }
            _ => Ok(()),
        }
    }
}

/// Returns whether a page has an element that matches `css`. A page that is too complex to search has none.
fn has_element(page: &Page, css: &str) -> bool {
    page.has_element(css, Instant::now() + SELECT_TIMEOUT)
}

/// Makes some requests of a login, within the timeout of its site.
async fn within_timeout<T>(
    config: &Config,
    login: &FormLogin,
    requests: impl Future<Output = Result<T, FetchError>>,
) -> Result<T, FetchError> {
    let timeout = config.sites.for_host(host_of(&login.url)).timeout;
    tokio::time::timeout(timeout, requests).await.unwrap_or_else(|_| Err(FetchError::timeout(timeout)))
}
