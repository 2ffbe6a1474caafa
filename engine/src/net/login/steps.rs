//! One attempt at a login that has `steps`: it fetches the login's page, and hands it to the browser.

use scrape_core::config::{Config, FormLogin, RenderSpec};
use scrape_core::page::Page;
use scrape_core::response::{FetchError, media, status_line};

use super::submit::{LoginOutcome, fetch_login_page};
use super::{has_element, within_timeout};
use crate::net::fetch::Fetcher;
use crate::net::render::{RenderError, Renderer};

/// Runs the steps of `spec` in the browser. The cookie jar of `fetcher` receives the session.
pub(super) async fn log_in(
    config: &Config,
    fetcher: &impl Fetcher,
    renderer: &Renderer,
    login: &FormLogin,
    spec: &RenderSpec,
) -> Result<LoginOutcome, FetchError> {
    let page = within_timeout(config, login, fetch_login_page(config, fetcher, login)).await?;
    if !login.may_receive_credentials(&page.url) {
        let origin = page.url.origin().ascii_serialization();
        return Ok(LoginOutcome::Rejected(format!(
            "it redirects to {origin}, which would get the credentials; if that is right, make it the login's `url`, \
             and name the site with `host`"
        )));
    }
    if !media::is_html(&page.media_type) {
        return Ok(LoginOutcome::Rejected(format!("its answer, {}, is not HTML", status_line(page.status))));
    }

    match renderer.log_in(fetcher, login, spec, &page).await {
        Ok(()) => Ok(LoginOutcome::LoggedIn),
        Err(RenderError::Page(error)) => Err(error),
        Err(RenderError::Browser(error)) => Ok(LoginOutcome::Rejected(format!("{error:#}"))),
    }
}

/// Returns whether a page has a password input, and every field that the steps fill in.
pub(super) fn has_login_form(page: &Page, spec: &RenderSpec) -> bool {
    let mut fields = spec.filled_fields().peekable();
    fields.peek().is_some()
        && has_element(page, "input[type=password]")
        && fields.all(|(css, _)| has_element(page, css))
}
