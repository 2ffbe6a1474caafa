//! A `cookies.txt` in Netscape's format, as browsers and curl export it. No message shows a cookie's value.

use std::path::Path;

use url::Url;

use super::problems::Problem;
use super::tree::Node;
use super::values;
use crate::model::Timestamp;
use crate::user_file::read_text;

/// Reads the file that `node` names. Each cookie that has not expired becomes a URL and a `Set-Cookie` header from it.
pub fn read(key: &str, node: &Node, folder: &Path) -> Result<Vec<(Url, String)>, Problem> {
    let path = values::path(key, node, folder)?;
    let text = read_text(&values::read_file(&path, node)?);
    let unusable = |message: String| {
        Problem::at(&node.location, message).help("export it again in Netscape's format, as `curl -c` writes it")
    };

    let mut cookies = Vec::new();
    for (line_number, line) in (1..).zip(text.lines()) {
        match parse_line(line) {
            Ok(Some(cookie)) => cookies.push(cookie),
            Ok(None) => {}
            Err(reason) => {
                return Err(unusable(format!("line {line_number} of {} cannot be used: {reason}", path.display())));
            }
        }
    }
    if cookies.is_empty() {
        return Err(unusable(format!("{} holds no cookie that has not expired", path.display())));
    }
    Ok(cookies)
}

/// Parses one line. It returns `None` for a blank line, a comment or an expired cookie.
fn parse_line(line: &str) -> Result<Option<(Url, String)>, &'static str> {
    let line = line.trim_start();
    let after_http_only = line.strip_prefix("#HttpOnly_");
    let is_http_only = after_http_only.is_some();
    let line = after_http_only.unwrap_or(line);
    if line.is_empty() || line.starts_with('#') {
        return Ok(None);
    }

    // An editor may have turned the tabs into spaces.
    let columns: Vec<&str> =
        if line.contains('\t') { line.split('\t').map(str::trim).collect() } else { line.split_whitespace().collect() };
    let mut columns = columns.into_iter();
    let domain = columns.next().unwrap_or_default();
    let includes_subdomains = columns.next().unwrap_or_default().eq_ignore_ascii_case("true");
    let path = columns.next().unwrap_or_default();
    let is_secure = columns.next().unwrap_or_default().eq_ignore_ascii_case("true");
    let expires = columns.next().unwrap_or_default();
    let name = columns.next().unwrap_or_default();
    let value = columns.collect::<Vec<_>>().join(" ");

    let expiry_seconds: f64 = expires.parse().map_err(|_| "it does not have the seven columns of a cookie")?;
    let host = domain.trim_start_matches('.');
    let url = Url::parse(&format!("https://{host}/")).map_err(|_| "its domain is not one")?;
    let is_session_cookie = expiry_seconds == 0.0;
    let is_live = is_session_cookie || expiry_seconds * 1000.0 > Timestamp::now().milliseconds() as f64;
    if !is_live {
        return Ok(None);
    }

    let mut header = format!("{name}={}; Path={path}", value.trim_end());
    if includes_subdomains {
        header.push_str("; Domain=");
        header.push_str(host);
    }
    if is_secure {
        header.push_str("; Secure");
    }
    if is_http_only {
        header.push_str("; HttpOnly");
    }
    Ok(Some((url, header)))
}
