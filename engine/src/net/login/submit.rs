//! One attempt at a form login: it fetches the form, submits it, and judges the result. The credentials are never sent
//! to another site, or over plain HTTP when the login's URL is HTTPS.

use scrape_core::config::{Config, FormLogin};
use scrape_core::html::form::{Form, FormBody, Method};
use scrape_core::model::{Cause, Request, Source};
use scrape_core::page::{Download, Page};
use scrape_core::policy::retry::AttemptOutcome;
use scrape_core::response::{FetchError, status_line};
use url::{Position, Url};

use super::form::LoginForm;
use super::has_element;
use crate::net::fetch::{Fetcher, HttpRequest};

const METHOD_NOT_ALLOWED: u16 = 405;

/// How an attempt ended in which the site answered every request.
pub(super) enum LoginOutcome {
    /// The fetcher's cookies hold a valid session.
    LoggedIn,
    /// The login cannot work, for the reason given.
    Rejected(String),
}

/// The request that submits a form, apart from its URL.
struct Submission {
    method: &'static str,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Submission {
    /// Returns what a browser would send to post `body` from the page at `page_url`.
    fn post(body: FormBody, page_url: &Url) -> Self {
        let headers = vec![
            ("content-type".to_owned(), body.content_type),
            ("origin".to_owned(), page_url.origin().ascii_serialization()),
            ("referer".to_owned(), page_url.to_string()),
        ];
        Self { method: "POST", headers, body: body.bytes }
    }

    /// Returns what a browser would send from the page at `page_url`, when the fields are in the URL.
    fn get(page_url: &Url) -> Self {
        Self { method: "GET", headers: vec![("referer".to_owned(), page_url.to_string())], body: Vec::new() }
    }

    fn to_request<'a>(&'a self, url: &'a Url) -> HttpRequest<'a> {
        HttpRequest { method: self.method, headers: &self.headers, body: &self.body, ..HttpRequest::get(url) }
    }
}

/// Logs in through `fetcher`, whose cookie jar receives the session.
pub(super) async fn log_in(
    config: &Config,
    fetcher: &impl Fetcher,
    login: &FormLogin,
) -> Result<LoginOutcome, FetchError> {
    let login_page = fetch_login_page(config, fetcher, login).await?;
    let Some(form) = LoginForm::find(&login_page, login) else {
        return Ok(judge_page_without_form(&login_page, login));
    };

    if !login.may_receive_credentials(&form.0.action) {
        let origin = form.0.action.origin().ascii_serialization();
        return Ok(LoginOutcome::Rejected(format!(
            "its form would send the credentials to {origin}; if that is right, make it the login's `url`, and name \
             the site with `host`"
        )));
    }

    let result_page = submit(config, fetcher, &form.0, &login_page.url).await?;
    Ok(judge_result_page(&result_page, &form, login))
}

/// Fetches the page that has a login's form, and follows its redirects.
pub(super) async fn fetch_login_page(
    config: &Config,
    fetcher: &impl Fetcher,
    login: &FormLogin,
) -> Result<Page, FetchError> {
    fetch_page(config, fetcher, login.url.clone(), None).await
}

/// Submits `form`, which is on the page at `page_url`, and returns the page that follows.
///
/// A browser would use `GET` for a form that names no method. But such a login form is usually posted by a script, and
/// a password in a URL ends up in the site's logs. So it is posted, unless the site refuses that method.
async fn submit(config: &Config, fetcher: &impl Fetcher, form: &Form, page_url: &Url) -> Result<Page, FetchError> {
    if form.method() != Some(Method::Get) {
        let submission = Submission::post(form.post_body(), page_url);
        let page = fetch_page(config, fetcher, form.action.clone(), Some(&submission)).await?;
        if form.method() == Some(Method::Post) || page.status != METHOD_NOT_ALLOWED {
            return Ok(page);
        }
    }

    fetch_page(config, fetcher, form.get_url(), Some(&Submission::get(page_url))).await
}

/// Judges a login page that has no form. That is a success if a session that was saved with the run is still valid.
fn judge_page_without_form(page: &Page, login: &FormLogin) -> LoginOutcome {
    let is_logged_in = match &login.success {
        Some(css) => has_element(page, css),
        // Sites usually redirect a user who is logged in away from the login page.
        None => page.status == 200 && !login.is_login_page(&page.url) && page.url != login.url,
    };
    if is_logged_in {
        return LoginOutcome::LoggedIn;
    }
    let status = status_line(page.status);
    LoginOutcome::Rejected(format!(
        "its answer, {status}, has no login form; if a script builds that, use `steps`, `cookies_file` or `bearer`"
    ))
}

/// Judges the page that the site shows after the form has been submitted.
fn judge_result_page(page: &Page, submitted: &LoginForm, login: &FormLogin) -> LoginOutcome {
    if let Some(css) = &login.success
        && has_element(page, css)
    {
        return LoginOutcome::LoggedIn;
    }

    let hint = submitted.failure_hint(login);
    if page.status >= 400 {
        return LoginOutcome::Rejected(format!("it answered {}; {hint}", status_line(page.status)));
    }
    if let Some(shown) = LoginForm::find(page, login)
        && shown.is_repeat_of(submitted, login)
    {
        return LoginOutcome::Rejected(format!("it shows the form again; {hint}"));
    }

    let Some(css) = &login.success else { return LoginOutcome::LoggedIn };
    let url = &page.url[..Position::AfterPath];
    LoginOutcome::Rejected(format!(
        "the form has gone, but {url} has no `{css}`; if that page is right, fix `success`, and otherwise {hint}"
    ))
}

/// Requests `url`, with the submission if there is one, and follows redirects to the final page. The submission is
/// sent again only for a 307 or 308 redirect within the same origin.
async fn fetch_page(
    config: &Config,
    fetcher: &impl Fetcher,
    mut url: Url,
    mut submission: Option<&Submission>,
) -> Result<Page, FetchError> {
    for _ in 0..=config.http.max_redirects {
        let request = match submission {
            Some(submission) => submission.to_request(&url),
            None => HttpRequest::get(&url),
        };
        let mut response = fetcher.fetch(request).await?;

        if let Some(target) = response.redirect(&url) {
            let target = target.map_err(|failure| FetchError { failure, outcome: AttemptOutcome::Permanent })?;
            let keeps_method = matches!(response.status, 307 | 308);
            if !keeps_method || target.origin() != url.origin() {
                submission = None;
            }
            url = target;
            continue;
        }

        let outcome = response.outcome();
        if outcome.is_transient() {
            return Err(FetchError { failure: response.status_failure(), outcome });
        }

        let request = Request::new(url.as_str(), Source::Seed);
        let body = response.body.read_all(config).await?;
        return Ok(Page::new(Download::new(url, &request, response.status, response.headers, body)));
    }
    Err(FetchError::new(Cause::Redirect, AttemptOutcome::Permanent, "it redirects too often"))
}
