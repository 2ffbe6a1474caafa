//! Sessions that a form begins. Each is begun when its site is first asked for a page, and again when it has expired.
//! Credentials that have been refused are never sent again.

mod form;

use std::collections::HashSet;
use std::fmt;
use std::sync::{Arc, PoisonError};

use form::Form;
use tokio::sync::Mutex;
use url::Url;

use crate::net::fetch::{Fetcher, HttpRequest};
use scrape_core::config::{Config, FormLogin};
use scrape_core::html::Selector;
use scrape_core::model::{Cause, Request, Source};
use scrape_core::page::{Download, Page};
use scrape_core::policy::domain::{host_of, owner_of, without_www};
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{FetchError, media, status_line};

/// A login cannot work, so the run stops.
#[derive(Clone, Debug)]
pub struct LoginRejected(String);

pub enum LoginError {
    /// The site may do better on another attempt.
    Transient(FetchError),
    Rejected(LoginRejected),
}

pub struct Sessions {
    config: Arc<Config>,
    /// For each form, how many times it has worked.
    counts: Vec<Mutex<Result<u32, LoginRejected>>>,
    /// The hosts whose Basic or Bearer credentials have worked.
    satisfied: std::sync::Mutex<HashSet<String>>,
}

/// A form's session, as it was when a request began.
#[derive(Clone, Copy)]
pub struct Session<'a> {
    login: &'a FormLogin,
    count: &'a Mutex<Result<u32, LoginRejected>>,
    number: u32,
}

impl fmt::Display for LoginRejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for LoginRejected {}

impl From<FetchError> for LoginError {
    fn from(mut fault: FetchError) -> Self {
        fault.failure.detail += " (logging in)";
        Self::Transient(fault)
    }
}

fn has(page: &Page, css: &str) -> bool {
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(2);
    let found = Selector::parse(css)
        .ok()
        .zip(page.dom().ok())
        .and_then(|(selector, dom)| dom.select(&selector, None, 1, deadline).ok());
    found.is_some_and(|found| !found.is_empty())
}

impl Session<'_> {
    /// Whether a response to a page shows that the session is over.
    pub fn is_ended_by(&self, status: Option<u16>, redirect: Option<&Url>, download: Option<&Download>) -> bool {
        let shows_it = |download: &Download| match &self.login.expired {
            Some(css) => has(&Page::new(download.clone()), css),
            None => {
                Form::may_be_in(&download.body, self.login)
                    && Form::find(&Page::new(download.clone()), self.login).is_some_and(|form| form.has_all(self.login))
            }
        };
        status == Some(401)
            || redirect.is_some_and(|target| self.login.is_at(target))
            || download.filter(|download| media::is_html(&download.media_type)).is_some_and(shows_it)
    }
}

impl Sessions {
    pub fn new(config: &Arc<Config>) -> Self {
        Self {
            config: Arc::clone(config),
            counts: config.logins.forms.iter().map(|_| Mutex::new(Ok(0))).collect(),
            satisfied: Default::default(),
        }
    }

    /// The session that `url` needs, if it needs one.
    pub async fn session_for(&self, fetcher: &impl Fetcher, url: &Url) -> Result<Option<Session<'_>>, LoginError> {
        let Some((login, count)) =
            self.config.logins.forms.iter().zip(&self.counts).find(|(login, _)| login.covers(url))
        else {
            return Ok(None);
        };
        self.renew(fetcher, Session { login, count, number: 0 }).await.map(Some)
    }

    /// Logs in, unless another request has done so since `ended` began.
    pub async fn renew<'a>(&self, fetcher: &impl Fetcher, ended: Session<'a>) -> Result<Session<'a>, LoginError> {
        let mut count = ended.count.lock().await;
        if count.as_ref().is_ok_and(|&number| number == ended.number) {
            let timeout = self.config.sites.for_host(host_of(&ended.login.url)).timeout;
            let verdict = tokio::time::timeout(timeout, self.log_in(fetcher, ended.login))
                .await
                .map_err(|_| FetchError::timeout(timeout))?;
            // Every queued page would otherwise send the password again, to the same end.
            let verdict = match verdict {
                Err(fault) if fault.outcome == AttemptOutcome::Permanent => Err(fault.failure.detail),
                other => other?,
            };
            let place = &ended.login.url[..url::Position::AfterPath];
            *count = verdict
                .map(|()| ended.number + 1)
                .map_err(|reason| LoginRejected(format!("cannot log in at {place}: {reason}")));
        }
        Ok(Session { number: count.clone().map_err(LoginError::Rejected)?, ..ended })
    }

    /// One page may be barred to a user whose credentials are good, but then another has usually worked first.
    /// `may_have_worked` says that this could have been in an earlier process.
    pub fn check_credentials(
        &self,
        url: &Url,
        status: Option<u16>,
        may_have_worked: bool,
    ) -> Result<(), LoginRejected> {
        let (host, satisfied) =
            (without_www(host_of(url)), || self.satisfied.lock().unwrap_or_else(PoisonError::into_inner));
        match status.filter(|_| self.config.logins.credential(url).is_some()) {
            Some(401) if !may_have_worked && !satisfied().contains(host) => {
                return Err(LoginRejected(format!(
                    "{host} refuses the credentials in its [[login]]: it answered {}",
                    status_line(401)
                )));
            }
            Some(200..300) => _ = satisfied().insert(host.to_owned()),
            _ => {}
        }
        Ok(())
    }

    /// Follows redirects. The form's data goes on only to the same origin.
    async fn visit(
        &self,
        fetcher: &impl Fetcher,
        mut url: Url,
        mut posted: Option<(&[(String, String)], &str)>,
    ) -> Result<Page, FetchError> {
        for _ in 0..=self.config.http.max_redirects {
            let request = posted.map_or(HttpRequest::get(&url), |(headers, body)| HttpRequest {
                method: "POST",
                headers,
                body: body.as_bytes(),
                ..HttpRequest::get(&url)
            });
            let mut response = fetcher.fetch(request).await?;
            let outcome = response.outcome();
            match response.redirect(&url) {
                Some(target) => {
                    let target =
                        target.map_err(|failure| FetchError { failure, outcome: AttemptOutcome::Permanent })?;
                    posted = posted.filter(|_| matches!(response.status, 307 | 308) && target.origin() == url.origin());
                    url = target;
                }
                None if outcome.is_transient() => {
                    return Err(FetchError { failure: response.status_failure(), outcome });
                }
                None => {
                    let (request, body) =
                        (Request::new(url.as_str(), Source::Seed), response.body.whole(&self.config).await?);
                    return Ok(Page::new(Download::new(url, &request, response.status, response.headers, body)));
                }
            }
        }
        Err(FetchError::new(Cause::Redirect, AttemptOutcome::Permanent, "it redirects too often"))
    }

    /// The inner error says why it is refused.
    async fn log_in(&self, fetcher: &impl Fetcher, login: &FormLogin) -> Result<Result<(), String>, FetchError> {
        let page = self.visit(fetcher, login.url.clone(), None).await?;
        let Some(form) = Form::find(&page, login) else {
            // A session that was saved with the run may still be good.
            let is_in = login
                .success
                .as_ref()
                .map_or(page.status == 200 && !login.is_at(&page.url) && page.url != login.url, |css| has(&page, css));
            let reason = format!(
                "its answer, {}, has no login form; if a script builds that, use `cookies_file` or `bearer`",
                status_line(page.status)
            );
            return Ok(if is_in { Ok(()) } else { Err(reason) });
        };
        let is_own = owner_of(host_of(&form.action)) == owner_of(host_of(&login.url)) || login.covers(&form.action);
        if !is_own || (login.url.scheme() == "https" && form.action.scheme() != "https") {
            let origin = form.action.origin().ascii_serialization();
            return Ok(Err(format!(
                "its form would send the credentials to {origin}; if that is right, make it the login's `url`, and name the site with `host`"
            )));
        }
        let headers = [
            ("content-type", "application/x-www-form-urlencoded".to_owned()),
            ("origin", page.url.origin().ascii_serialization()),
            ("referer", page.url.to_string()),
        ];
        let headers = headers.map(|(name, value)| (name.to_owned(), value));
        let answer = self.visit(fetcher, form.action.clone(), Some((&headers, &form.filled_in(login)))).await?;
        let doubt = form.doubt(login);
        Ok(match &login.success {
            Some(css) if has(&answer, css) => Ok(()),
            _ if answer.status >= 400 => Err(format!("it answered {}; {doubt}", status_line(answer.status))),
            _ if Form::find(&answer, login).is_some_and(|shown| shown.repeats(&form, login)) => {
                Err(format!("it shows the form again; {doubt}"))
            }
            Some(css) => Err(format!(
                "the form has gone, but {} has no `{css}`; if that page is right, mend `success`, and otherwise {doubt}",
                &answer.url[..url::Position::AfterPath]
            )),
            None => Ok(()),
        })
    }
}
