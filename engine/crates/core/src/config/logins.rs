//! `[[login]]` tables: forms, `Authorization` headers and cookie files. Nothing here has a `Debug` that shows a secret.

use std::fmt;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::HeaderValue;
use regex::Regex;
use url::Url;

use super::input::Braces;
use super::problems::{Problem, Problems};
use super::render::RenderSpec;
use super::table::Table;
use super::tree::Node;
use super::{IntendedScheme, StartUrls, cookies_file, seeds, values};
use crate::policy::domain::{host_of, registered_domain, self_and_parents, without_www};

/// Matches the paths and queries that usually end a session, such as `/logout` and `?action=sign-off`.
const DEFAULT_LOGOUT_PATTERN: &str = r"(?i)[/?&=._-](log|sign)[-_]?(out|off)\b";
const INCOMPLETE_OR_MIXED: &str = "this login is incomplete, or is of two kinds";

/// All the logins of a config.
#[derive(Default)]
pub struct Logins {
    /// The logins that submit a form.
    pub forms: Vec<FormLogin>,
    credentials: Vec<Credential>,
    /// The cookies from files, each as a URL and a `Set-Cookie` header from it.
    pub cookies: Vec<(Url, String)>,
    logout_patterns: Vec<Regex>,
}

/// An `Authorization` header for one host.
struct Credential {
    /// The host, without `www.`.
    host: String,
    authorization: HeaderValue,
    /// Whether the header may be sent without TLS. That is allowed only if the config itself uses plain HTTP for the
    /// host, because otherwise one link could give the secret away.
    allows_plain_http: bool,
}

/// A login that fills in and submits a form.
pub struct FormLogin {
    /// The page with the form.
    pub url: Url,
    /// The host whose pages need the login, as those of its subdomains do.
    site: String,
    /// A selector for the form. Without it, the form is found by its fields.
    pub form: Option<String>,
    /// The name and value of each field to fill in.
    pub fields: Vec<(String, String)>,
    /// The steps that log in, if the form needs a browser. The login then has no `form` or `fields`.
    pub in_browser: Option<RenderSpec>,
    /// A selector that matches on the page after a successful login.
    pub success: Option<String>,
    /// A selector that matches on any page once the session has expired.
    pub expired: Option<String>,
}

impl fmt::Debug for Logins {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.hosts()).finish()
    }
}

impl FormLogin {
    /// Returns whether `url` is on the site that needs this login.
    pub fn covers(&self, url: &Url) -> bool {
        self_and_parents(host_of(url)).any(|name| name == self.site)
    }

    /// Returns whether the credentials may be sent to `url`. It must be on the site of the form or on the one that
    /// needs the login, and must use HTTPS if the form's page does.
    pub fn may_receive_credentials(&self, url: &Url) -> bool {
        let is_same_site = registered_domain(host_of(url)) == registered_domain(host_of(&self.url)) || self.covers(url);
        let is_downgrade = self.url.scheme() == "https" && url.scheme() != "https";
        is_same_site && !is_downgrade
    }

    /// Returns whether `url` is the login page. It may have extra query parameters, which usually say where to return.
    ///
    /// A site's front page never counts, because it holds more than the login form.
    pub fn is_login_page(&self, url: &Url) -> bool {
        let login_path = self.url.path().trim_end_matches('/');
        let is_front_page = login_path.is_empty() && self.url.query().is_none() && self.url.fragment().is_none();
        let is_same_host = without_www(host_of(&self.url)) == without_www(host_of(url));
        let is_same_path = login_path == url.path().trim_end_matches('/');
        let has_login_query = self.url.query_pairs().all(|pair| url.query_pairs().any(|other| other == pair));
        let is_same_route = self.url.fragment().is_none() || route_of(url) == route_of(&self.url);
        is_same_host && is_same_path && is_same_route && has_login_query && !is_front_page
    }
}

/// Returns a URL's fragment, without any query that an application has put in it.
fn route_of(url: &Url) -> Option<&str> {
    url.fragment()?.split('?').next()
}

impl Logins {
    /// Returns the hosts of the login forms and of the credentials.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let form_hosts = self.forms.iter().map(|login| host_of(&login.url));
        let credential_hosts = self.credentials.iter().map(|credential| credential.host.as_str());
        form_hosts.chain(credential_hosts)
    }

    /// Returns the `Authorization` header to send with a request for `url`, if there is one.
    pub fn credential(&self, url: &Url) -> Option<&HeaderValue> {
        for credential in &self.credentials {
            let is_safe_to_send = url.scheme() == "https" || credential.allows_plain_http;
            if is_safe_to_send && credential.host == without_www(host_of(url)) {
                return Some(&credential.authorization);
            }
        }
        None
    }

    /// Returns whether a request for `url` would probably end a session.
    pub fn logs_out(&self, url: &Url) -> bool {
        self.logout_patterns.iter().any(|pattern| pattern.is_match(&url[url::Position::BeforePath..]))
    }

    /// Returns whether any login works only if cookies are kept.
    pub(super) fn need_cookies(&self) -> bool {
        !self.forms.is_empty() || !self.cookies.is_empty()
    }

    /// Works out which kind of login a table describes, and adds it. The error is a message for the user.
    fn add(&mut self, login: RawLogin, start: &StartUrls) -> Result<(), &'static str> {
        let has_two_schemes = login.user.is_some() && login.bearer.is_some();
        let lacks_user = login.password.is_some() && login.user.is_none();
        let has_form_keys = !login.fields.is_empty() || login.form.is_some();
        let has_misplaced_steps = login.in_browser.is_some() && (has_form_keys || login.url.is_none());
        if has_two_schemes || lacks_user || has_misplaced_steps {
            return Err(INCOMPLETE_OR_MIXED);
        }

        let site = login.site();
        let authorization = login.authorization();
        let RawLogin { url, host, form, success, expired, fields, in_browser, cookies, logout, .. } = login;
        match (url, site, authorization) {
            (Some(mut url), Some(site), None) if !fields.is_empty() || in_browser.is_some() => {
                // Only a browser sees the fragment.
                if in_browser.is_none() {
                    url.set_fragment(None);
                }
                self.forms.push(FormLogin { url, site, form, fields, in_browser, success, expired });
            }
            (None, Some(site), Some(authorization)) if fields.is_empty() => {
                let configured_urls = host.iter().chain(start.written_urls());
                let http_urls = configured_urls.filter(|url| start.schemes.intended_for(url) == IntendedScheme::Http);
                self.credentials.push(Credential::new(site, authorization, http_urls)?);
                // A header has no session that a link could end, so it needs no logout pattern.
                if cookies.is_none() && logout.is_none() {
                    return Ok(());
                }
            }
            (None, None, None) if cookies.is_some() => {}
            _ => return Err(INCOMPLETE_OR_MIXED),
        }

        self.cookies.extend(cookies.unwrap_or_default());
        let logout = logout.unwrap_or_else(|| Regex::new(DEFAULT_LOGOUT_PATTERN).expect("the pattern is valid"));
        self.logout_patterns.push(logout);
        Ok(())
    }
}

impl Credential {
    /// Creates the credential for `host`. `http_urls` show whether the config uses plain HTTP for that host.
    fn new<'a>(
        host: String,
        authorization: String,
        mut http_urls: impl Iterator<Item = &'a Url>,
    ) -> Result<Self, &'static str> {
        let mut authorization =
            HeaderValue::try_from(authorization).map_err(|_| "this token cannot be sent in a header")?;
        authorization.set_sensitive(true);
        let allows_plain_http = http_urls.any(|url| url.scheme() == "http" && without_www(host_of(url)) == host);
        Ok(Self { host, authorization, allows_plain_http })
    }
}

/// The keys of one `[[login]]` table. Each is valid alone, but their combination has not been checked.
struct RawLogin {
    url: Option<Url>,
    host: Option<Url>,
    form: Option<String>,
    success: Option<String>,
    expired: Option<String>,
    user: Option<String>,
    password: Option<String>,
    bearer: Option<String>,
    fields: Vec<(String, String)>,
    in_browser: Option<RenderSpec>,
    cookies: Option<Vec<(Url, String)>>,
    logout: Option<Regex>,
}

impl RawLogin {
    fn read(node: &Node, folder: &Path, problems: &Problems) -> Self {
        let mut table = Table::new(node, problems);
        let login = Self {
            url: table.get("url", url_or_domain),
            host: table.get("host", url_or_domain),
            form: table.get("form", values::selector),
            success: table.get("success", values::selector),
            expired: table.get("expired", values::selector),
            user: table.get("user", values::string),
            password: table.get("password", values::string),
            bearer: table.get("bearer", values::string),
            fields: table.pairs("fields", values::string),
            in_browser: Some(RenderSpec::read_steps(&mut table, Braces::Plain)).filter(|spec| !spec.steps.is_empty()),
            cookies: table.get("cookies_file", |key, node| cookies_file::read(key, node, folder)),
            logout: table.get("logout", values::regex),
        };
        table.finish();
        if !node.has_key("steps")
            && let Some(timeout) = node.child("timeout")
        {
            let problem = Problem::at(&timeout.location, "only a login with `steps` has a `timeout`");
            problems.add(problem.help("the time limit for a request is `timeout` under [http]"));
        }
        login
    }

    /// Returns the host that needs the login, without `www.`. By default it is the host of the form.
    fn site(&self) -> Option<String> {
        let url = self.host.as_ref().or(self.url.as_ref())?;
        Some(without_www(host_of(url)).to_owned())
    }

    /// Returns the value of the `Authorization` header, if the table has a `user` or a `bearer`.
    fn authorization(&self) -> Option<String> {
        if let Some(user) = &self.user {
            let password = self.password.as_deref().unwrap_or_default();
            return Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
        }
        let token = self.bearer.as_ref()?;
        Some(format!("Bearer {}", token.trim()))
    }
}

fn url_or_domain(key: &str, node: &Node) -> Result<Url, Problem> {
    let text = values::string(key, node)?;
    seeds::parse_with_fragment(&text)
        .map_err(|reason| Problem::at(&node.location, format_args!("`{key}` cannot be used: {reason}")))
}

/// Reads every `[[login]]` table, and adds the schemes of their URLs to `start`.
pub fn read(root: &mut Table, folder: &Path, start: &mut StartUrls) -> Logins {
    let problems = root.problems;
    let mut logins = Logins::default();
    for node in root.table_nodes("login") {
        let problems_before = problems.count();
        let login = RawLogin::read(node, folder, problems);
        let has_bad_key = problems.count() > problems_before;
        for url in login.url.iter().chain(&login.host) {
            start.schemes.add_url(url);
        }

        let result = logins.add(login, start);
        // A key with a mistake in it makes the table look incomplete, which needs no second message.
        if let Err(message) = result
            && !has_bad_key
        {
            let help = "give `url` and `fields` for a form, or `url` and `steps` for one that needs a browser; `host` \
                        with `user` and `password`, or with `bearer`; or `cookies_file`";
            problems.add(Problem::at(&node.location, message).help(help));
        }
    }
    logins
}
