//! The keys of a `[[notify]]` table that sends email. The `smtp` URL may hold a password, so no message repeats it.

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use super::problems::Problem;
use super::table::Table;
use super::tree::Node;
use super::values;

const IMPLICIT_TLS_PORT: u16 = 465;
const STARTTLS_PORT: u16 = 587;
const UNENCRYPTED_PORT: u16 = 25;
/// The punctuation that RFC 5322 allows before the `@` of an address without quotes, besides dots.
const ADDRESS_PUNCTUATION: &str = "!#$%&'*+-/=?^_`{|}~";

/// Whom alerts are emailed to, and how.
pub struct Email {
    /// The recipients. There is at least one.
    pub to: Vec<Mailbox>,
    /// The sender.
    pub from: Mailbox,
    /// The server that messages are handed to.
    pub server: SmtpServer,
}

/// An email address, with the name of its owner.
#[derive(Debug, PartialEq)]
pub struct Mailbox {
    /// The name that mail programs show.
    pub name: Option<String>,
    /// The address, which is all ASCII.
    pub address: String,
}

/// An SMTP server, and how to connect to it.
pub struct SmtpServer {
    /// The server's name or IP address. An IPv6 address has no brackets.
    pub host: String,
    /// The port to connect to.
    pub port: u16,
    /// How the connection is encrypted.
    pub encryption: Encryption,
    /// The user name and password, if the server needs them.
    pub login: Option<(String, String)>,
}

/// How a connection to an SMTP server is encrypted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encryption {
    /// The connection uses TLS from its start.
    ImplicitTls,
    /// The connection changes to TLS after the greeting, and fails if it cannot.
    StartTls,
    /// The connection is not encrypted.
    None,
}

/// Reads the keys for email from `table`, which is being read from `node`. It returns `None` unless they are valid.
pub fn read(table: &mut Table, node: &Node) -> Option<Email> {
    let to = table.list("email", mailbox);
    let from = table.get("from", mailbox);
    let uses_starttls = table.get("starttls", values::flag);
    let server = table.get("smtp", |key, node| smtp_server(key, node, uses_starttls));

    let to = to?;
    let add_problem = |message: &str, help: &str| table.problems.add(Problem::at(&node.location, message).help(help));
    if to.is_empty() {
        add_problem("this has no address to send email to", "write email = [\"ops@example.com\"]");
    }
    if !node.has_key("smtp") {
        add_problem("email needs an `smtp` server", "add smtp = \"smtps://USER:${PASSWORD}@smtp.example.com\"");
    }

    let server = server?;
    let login_address = server.login.as_ref().and_then(|(user, _)| parse_mailbox(user));
    let from = from.or(login_address);
    if from.is_none() && !node.has_key("from") {
        add_problem("email needs a `from` address", "add from = \"crawler@example.com\"");
    }
    Some(Email { to, from: from?, server })
}

fn mailbox(key: &str, node: &Node) -> Result<Mailbox, Problem> {
    let text = values::string(key, node)?;
    parse_mailbox(&text).ok_or_else(|| {
        let help = "write one address in each pair of quotes, as in \"ops@example.com\" or \"Ops <ops@example.com>\"";
        Problem::at(&node.location, "this is not an email address").help(help)
    })
}

/// Parses `ops@example.com` or `Ops <ops@example.com>`.
fn parse_mailbox(text: &str) -> Option<Mailbox> {
    let text = text.trim();
    let (name, address) = match text.strip_suffix('>') {
        Some(before_bracket) => before_bracket.rsplit_once('<')?,
        None => ("", text),
    };
    let name = name.trim().trim_matches('"');
    if name.contains(|character: char| character.is_control() || "<>\"\\".contains(character)) {
        return None;
    }

    let (local_part, domain) = address.split_once('@')?;
    let Ok(Host::Domain(domain)) = Host::parse(domain) else { return None };
    if !is_dotted(local_part, ADDRESS_PUNCTUATION) || !is_dotted(&domain, "-") {
        return None;
    }
    let name = if name.is_empty() { None } else { Some(name.to_owned()) };
    Some(Mailbox { name, address: format!("{local_part}@{domain}") })
}

/// Returns whether `text` is words with single dots between them. A word has ASCII letters, digits and `punctuation`.
fn is_dotted(text: &str, punctuation: &str) -> bool {
    let is_allowed = |character: char| character.is_ascii_alphanumeric() || punctuation.contains(character);
    text.split('.').all(|word| !word.is_empty() && word.chars().all(is_allowed))
}

fn smtp_server(key: &str, node: &Node, uses_starttls: Option<bool>) -> Result<SmtpServer, Problem> {
    let text = values::string(key, node)?;
    let Some(server) = parse_server(text.trim(), uses_starttls.unwrap_or(true)) else {
        let help = "write smtps://USER:PASSWORD@HOST for TLS on port 465, or smtp://USER:PASSWORD@HOST for STARTTLS \
                    on port 587; a server that needs no login has no USER:PASSWORD@";
        return Err(Problem::at(&node.location, "`smtp` must be the URL of a mail server").help(help));
    };
    if server.encryption == Encryption::ImplicitTls && uses_starttls.is_some() {
        let problem = Problem::at(&node.location, "smtps:// always uses TLS, so `starttls` does not apply to it");
        return Err(problem.help("remove `starttls`, or write smtp://"));
    }
    Ok(server)
}

fn parse_server(text: &str, uses_starttls: bool) -> Option<SmtpServer> {
    let (scheme, after_scheme) = text.split_once("://")?;
    let (encryption, default_port) = match scheme.to_ascii_lowercase().as_str() {
        "smtps" => (Encryption::ImplicitTls, IMPLICIT_TLS_PORT),
        "smtp" if uses_starttls => (Encryption::StartTls, STARTTLS_PORT),
        "smtp" => (Encryption::None, UNENCRYPTED_PORT),
        _ => return None,
    };

    // A URL's parser would end the login at a `/`, `?` or `#`, which a password from the environment may well have.
    let (login, host_and_port) = match after_scheme.rsplit_once('@') {
        Some((login, host_and_port)) => (Some(parse_login(login)?), host_and_port),
        None => (None, after_scheme),
    };
    let url = Url::parse(&format!("smtp://{host_and_port}")).ok()?;
    if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
        return None;
    }
    let host = match Host::parse(url.host_str()?).ok()? {
        Host::Ipv6(address) => address.to_string(),
        other => other.to_string(),
    };
    Some(SmtpServer { host, port: url.port().unwrap_or(default_port), encryption, login })
}

fn parse_login(login: &str) -> Option<(String, String)> {
    let (user, password) = login.split_once(':')?;
    let user = percent_decode_str(user).decode_utf8().ok()?;
    let password = percent_decode_str(password).decode_utf8().ok()?;
    Some((user.into_owned(), password.into_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mailbox_is_one_address_with_or_without_a_name() {
        for (text, name, address) in [
            ("ops@example.com", None, "ops@example.com"),
            (" o'neil+shop@Example.COM ", None, "o'neil+shop@example.com"),
            ("\"Müller, Jo\" <jo@bücher.example>", Some("Müller, Jo"), "jo@xn--bcher-kva.example"),
            ("root@localhost", None, "root@localhost"),
        ] {
            let expected = Mailbox { name: name.map(str::to_owned), address: address.to_owned() };
            assert_eq!(parse_mailbox(text), Some(expected));
        }
        for text in ["", "ops", "@a.example", "a@", "a..b@c", "a@b, c@d", "A <a@b>, C <c@d>", "A\r\nBcc: x <a@b>"] {
            assert_eq!(parse_mailbox(text), None, "{text}");
        }
    }

    #[test]
    fn a_servers_url_gives_its_port_and_encryption() {
        for (text, uses_starttls, expected) in [
            ("smtps://mail.example", true, ("mail.example", 465, Encryption::ImplicitTls)),
            ("smtp://Mail.example/", true, ("mail.example", 587, Encryption::StartTls)),
            ("smtp://localhost", false, ("localhost", 25, Encryption::None)),
            ("smtp://[::1]:2525", true, ("::1", 2525, Encryption::StartTls)),
        ] {
            let server = parse_server(text, uses_starttls).unwrap();
            assert_eq!((server.host.as_str(), server.port, server.encryption), expected);
        }
        for text in ["mail.example", "https://mail.example", "smtp://", "smtp://me@host", "smtp://host?tls=no"] {
            assert!(parse_server(text, true).is_none(), "{text}");
        }
    }

    #[test]
    fn a_login_may_have_the_punctuation_of_a_url() {
        let server = parse_server("smtps://me@example.com:12/a#b?c@d:e%25@mail.example", true).unwrap();
        assert_eq!(server.host, "mail.example");
        assert_eq!(server.login, Some(("me@example.com".to_owned(), "12/a#b?c@d:e%".to_owned())));
    }
}
