//! Runs the steps of a `[[login]]` in the browser, and judges whether they have logged in.
//!
//! The session's cookies reach the crawl's jar as those of any rendered page do. The tab is never reused, so nothing
//! else that the login has stored reaches a later page.

use std::sync::Arc;
use std::time::{Duration, Instant};

use scrape_core::config::{FormLogin, RenderSpec};
use scrape_core::model::Cause;
use scrape_core::page::Download;
use scrape_core::policy::domain::host_of;
use scrape_core::response::FetchError;
use serde_json::json;
use url::Url;

use super::browser::Browser;
use super::cookies::PageCookies;
use super::driver::{POLL_INTERVAL, waiting_deadline};
use super::network::{PageNetwork, Traffic};
use super::page_script::PageScript;
use super::steps::StepRunner;
use super::tab::Tab;
use super::{RenderError, Renderer, permanent_error};
use crate::net::fetch::Fetcher;

/// A login counts as refused if it shows no sign of success once the network has been quiet for this long.
const REFUSAL_QUIET_PERIOD: Duration = Duration::from_secs(3);

impl Renderer {
    /// Shows a login's `page`, which has been fetched, and runs the steps of `spec` in it. If the site refuses the
    /// login, the error is a permanent one.
    pub async fn log_in(
        &self,
        fetcher: &impl Fetcher,
        login: &FormLogin,
        spec: &RenderSpec,
        page: &Download,
    ) -> Result<(), RenderError> {
        self.with_browser(spec, |browser| self.log_in_with_tab(browser, fetcher, login, spec, page)).await
    }

    async fn log_in_with_tab(
        &self,
        browser: Arc<Browser>,
        fetcher: &impl Fetcher,
        login: &FormLogin,
        spec: &RenderSpec,
        page: &Download,
    ) -> Result<(), FetchError> {
        let deadline = waiting_deadline(spec);
        let jar = fetcher.jar().ok_or_else(|| permanent_error(Cause::Body, "a login needs cookies"))?;
        let host = host_of(&page.url);
        let mut tab = Tab::open(&browser, host, &self.config.sites.for_host(host).user_agent).await?;

        let cookies = PageCookies::copy_to_tab(jar, &tab.session, &page.url).await?;
        let network = PageNetwork::new(&self.config, &self.script_cache, spec, page, Some(&cookies)).for_login(login);
        let script = PageScript::new(&tab.session);
        let steps = StepRunner { session: &tab.session, network: &network, script: &script, spec, row: None, deadline };
        let result = tokio::select! {
            result = run(&steps, login, &page.url) => result,
            crash = network.serve(fetcher, &tab.session, &mut tab.events) => Err(crash),
        };

        match result {
            Ok(()) => cookies.copy_changes_to_jar().await,
            Err(error) => Err(explain(error, network.into_traffic())),
        }
    }
}

async fn run(steps: &StepRunner<'_>, login: &FormLogin, url: &Url) -> Result<(), FetchError> {
    steps.session.show(url).await?;
    steps.wait_until_ready().await?;
    if is_logged_in_already(steps, login).await? {
        return Ok(());
    }
    steps.run().await?;
    wait_for_success(steps, login).await
}

/// Returns whether the page has nothing for the steps to do, because a session in the jar is still valid.
async fn is_logged_in_already(steps: &StepRunner<'_>, login: &FormLogin) -> Result<bool, FetchError> {
    let script = steps.script;
    let mut required = steps.spec.steps.iter().filter(|step| !step.is_optional);
    let Some(first) = required.find_map(|step| step.action.selector()) else { return Ok(false) };
    if script.call("shows", &[json!(first)]).await? == true {
        return Ok(false);
    }
    if let Some(css) = &login.success {
        return Ok(script.call("has", &[json!(css)]).await? == true);
    }

    // Sites usually send a user who is logged in away from the login page.
    let address = script.call("address", &[]).await?;
    let address = Url::parse(address.as_str().unwrap_or_default());
    let has_moved = address.is_ok_and(|address| address != login.url && !login.is_login_page(&address));
    Ok(has_moved && script.call("shows", &[json!("input")]).await? != true)
}

/// Waits until `success` matches or, without that, until the last field that was filled in has gone.
async fn wait_for_success(steps: &StepRunner<'_>, login: &FormLogin) -> Result<(), FetchError> {
    let last_field = steps.spec.filled_fields().last().map(|(css, _)| css);
    loop {
        let is_logged_in = match (&login.success, last_field) {
            (Some(css), _) => steps.script.call("has", &[json!(css)]).await? == true,
            // A page may hide its form while it waits for the answer, and show it again afterwards.
            (None, Some(css)) => {
                let is_gone = steps.script.call("shows", &[json!(css)]).await? != true;
                is_gone && (is_quiet_for(steps, steps.spec.quiet_period) || Instant::now() >= steps.deadline)
            }
            (None, None) => true,
        };
        steps.network.traffic().check_navigation()?;
        if is_logged_in {
            return Ok(());
        }
        if is_quiet_for(steps, REFUSAL_QUIET_PERIOD) || Instant::now() >= steps.deadline {
            break;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }

    let detail = match &login.success {
        Some(css) => format!("the page has no `{css}` after the last step; are the credentials and `success` right?"),
        None => "it still shows the form after the last step; are the credentials right?".to_owned(),
    };
    Err(permanent_error(Cause::Http, detail))
}

fn is_quiet_for(steps: &StepRunner<'_>, time: Duration) -> bool {
    steps.network.traffic().is_idle_for(time)
}

/// Returns the error to report for a login that has failed with `error`, given what its page has requested.
///
/// It is transient only if the site has not judged the credentials, so that refused ones are never sent again.
fn explain(mut error: FetchError, traffic: Traffic) -> FetchError {
    let Traffic { failed_requests, has_typed, has_answered_input, blocked_origin, .. } = traffic;
    let mut causes = failed_requests.into_iter().filter(|failed| !has_typed || (!failed.is_get && !has_answered_input));
    if let Some(failed) = causes.next_back() {
        return failed.into_page_error();
    }

    if let Some(origin) = blocked_origin.filter(|_| !has_answered_input) {
        error.failure.detail += &format!(" (the page was not allowed to send data to {origin}, which is another site)");
    }
    error
}
