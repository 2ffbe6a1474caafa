//! `[[login]]` tables. Nothing here has a `Debug` that shows a secret.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::HeaderValue;
use regex::Regex;
use url::Url;

use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::{StartUrls, seeds, values};
use crate::policy::domain::{host_of, self_and_parents, without_www};
use crate::user_file::read_text;

const USUAL_LOGOUT: &str = r"(?i)[/?&=._-](log|sign)[-_]?(out|off)\b";

#[derive(Default)]
pub struct Logins {
    pub forms: Vec<FormLogin>,
    credentials: Vec<Credential>,
    /// Each as a `Set-Cookie` header from that URL.
    pub cookies: Vec<(Url, String)>,
    logout: Vec<Regex>,
}

struct Credential {
    /// Less `www.`.
    host: String,
    authorization: HeaderValue,
    /// Only if the config itself uses plain HTTP for the host. Otherwise one link could give the secret away.
    may_go_in_clear: bool,
}

pub struct FormLogin {
    pub url: Url,
    /// The host whose pages need it, with its subdomains.
    site: String,
    pub form: Option<String>,
    pub fields: Vec<(String, String)>,
    /// A selector that the page after the login has, and one that any page has once the session is over.
    pub success: Option<String>,
    pub expired: Option<String>,
}

impl std::fmt::Debug for Logins {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.hosts()).finish()
    }
}

impl FormLogin {
    pub fn covers(&self, url: &Url) -> bool {
        self_and_parents(host_of(url)).any(|name| name == self.site)
    }

    /// Whatever its query, which usually says where to go back to. A front page is more than its login form.
    pub fn is_at(&self, url: &Url) -> bool {
        let [own, other] = [&self.url, url].map(|url| (without_www(host_of(url)), url.path().trim_end_matches('/')));
        let has_own_query = self.url.query_pairs().all(|pair| url.query_pairs().any(|other| other == pair));
        own == other && has_own_query && (!own.1.is_empty() || self.url.query().is_some())
    }
}

impl Logins {
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        self.forms
            .iter()
            .map(|login| host_of(&login.url))
            .chain(self.credentials.iter().map(|credential| &*credential.host))
    }

    pub fn credential(&self, url: &Url) -> Option<&HeaderValue> {
        let fits = |credential: &&Credential| {
            credential.host == without_www(host_of(url)) && (url.scheme() == "https" || credential.may_go_in_clear)
        };
        self.credentials.iter().find(fits).map(|credential| &credential.authorization)
    }

    pub fn logs_out(&self, url: &Url) -> bool {
        self.logout.iter().any(|pattern| pattern.is_match(&url[url::Position::BeforePath..]))
    }
}

/// One line of a `cookies.txt`. None for a remark.
fn cookie(line: &str) -> Result<Option<(Url, String)>, &'static str> {
    let (line, hidden) =
        line.trim_start().strip_prefix("#HttpOnly_").map_or((line.trim_start(), ""), |rest| (rest, "; HttpOnly"));
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }
    // An editor may have turned the tabs into spaces.
    let mut columns: Vec<&str> =
        if line.contains('\t') { line.split('\t').map(str::trim).collect() } else { line.split_whitespace().collect() };
    columns.resize(columns.len().max(7), "");
    let &[domain, has_subdomains, path, is_secure, expires, name, ..] = &columns[..] else { return Ok(None) };
    let expires: f64 = expires.parse().map_err(|_| "it does not have the seven columns of a cookie")?;
    let host = domain.trim_start_matches('.');
    let url = Url::parse(&format!("https://{host}/")).map_err(|_| "its domain is not one")?;
    let flag =
        |column: &str, attribute: String| if column.eq_ignore_ascii_case("true") { attribute } else { String::new() };
    let attributes =
        [flag(has_subdomains, format!("; Domain={host}")), flag(is_secure, "; Secure".to_owned())].concat();
    let is_live = expires == 0.0 || expires * 1000.0 > crate::model::Timestamp::now().milliseconds() as f64;
    Ok(is_live.then(|| (url, format!("{name}={}; Path={path}{attributes}{hidden}", columns[6..].join(" ").trim_end()))))
}

fn cookies_file(key: &str, node: &Node, folder: &Path) -> Result<Vec<(Url, String)>, Problem> {
    let path = folder.join(values::nonempty_string(key, node)?);
    let text = read_text(&super::read_file(&path, node)?);
    let unusable = |what: String| {
        Problem::at(&node.place, what).help("export it again in Netscape's format, as `curl -c` writes it")
    };
    let read = |(number, line)| {
        cookie(line)
            .map_err(|reason| unusable(format!("line {number} of {} cannot be used: {reason}", path.display())))
            .transpose()
    };
    let cookies: Vec<_> = (1..).zip(text.split(['\r', '\n'])).filter_map(read).collect::<Result<_, _>>()?;
    if cookies.is_empty() {
        Err(unusable(format!("{} holds no cookie that has not expired", path.display())))
    } else {
        Ok(cookies)
    }
}

fn read_one(
    node: &Node,
    mut table: Table,
    folder: &Path,
    start: &StartUrls,
    logins: &mut Logins,
) -> Result<(), Problem> {
    let problems = table.problems;
    let address = |key: &str, node: &Node| {
        seeds::parse_url(&values::string(key, node)?)
            .map_err(|reason| Problem::at(&node.place, format_args!("`{key}` cannot be used: {reason}")))
    };
    let (url, host) = (table.get("url", address), table.get("host", address));
    let [form, success, expired] = ["form", "success", "expired"].map(|key| table.get(key, values::selector));
    let [user, password, bearer] = ["user", "password", "bearer"].map(|key| table.get(key, values::string));
    let fields = table.get("fields", values::table).map_or(&[][..], Node::entries).iter();
    let fields: Vec<_> = fields
        .filter_map(|entry| Some((entry.key.clone(), problems.keep(values::string(&entry.key, &entry.node))?)))
        .collect();
    let cookies = table.get("cookies_file", |key, node| cookies_file(key, node, folder));
    let logout = table.get("logout", values::regex);
    table.finish();
    let site = host.as_ref().or(url.as_ref()).map(|url| without_www(host_of(url)).to_owned());
    let is_mixed = (user.is_some() && bearer.is_some()) || (password.is_some() && user.is_none());
    let basic = user
        .map(|user| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.unwrap_or_default()))));
    let unusable = |message| {
        Problem::at(&node.place, message).help("give `url` and `fields` for a form; `host` with `user` and `password`, or with `bearer`; or `cookies_file`")
    };
    let incomplete = "this login is incomplete, or is of two kinds";
    match (url, site, basic.or(bearer.map(|token| format!("Bearer {}", token.trim())))) {
        _ if is_mixed => return Err(unusable(incomplete)),
        (Some(url), Some(site), None) if !fields.is_empty() => {
            logins.forms.push(FormLogin { url, site, form, fields, success, expired })
        }
        (None, Some(site), Some(credential)) if fields.is_empty() => {
            let mut value =
                HeaderValue::try_from(credential).map_err(|_| unusable("this token cannot be sent in a header"))?;
            value.set_sensitive(true);
            let mut known = host.iter().chain(start.seeds()).chain(&start.sitemaps);
            let may_go_in_clear = known.any(|url| url.scheme() == "http" && without_www(host_of(url)) == site);
            logins.credentials.push(Credential { host: site, authorization: value, may_go_in_clear });
            // A token has no session that a link could end.
            if cookies.is_none() && logout.is_none() {
                return Ok(());
            }
        }
        (None, None, None) if cookies.is_some() => {}
        _ => return Err(unusable(incomplete)),
    }
    logins.cookies.extend(cookies.into_iter().flatten());
    logins.logout.push(logout.unwrap_or_else(|| Regex::new(USUAL_LOGOUT).expect("it is valid")));
    Ok(())
}

pub fn read(root: &mut Table, folder: &Path, start: &StartUrls) -> Logins {
    let (problems, mut logins) = (root.problems, Logins::default());
    for node in root.list("login", values::table).unwrap_or_default() {
        let before = problems.count();
        // A key with a mistake in it would only make the table look incomplete.
        read_one(node, Table::new(node, problems), folder, start, &mut logins)
            .err()
            .filter(|_| problems.count() == before)
            .into_iter()
            .for_each(|problem| problems.add(problem));
    }
    logins
}
