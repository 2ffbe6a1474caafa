//! Sends a message as a plain-text email over SMTP. No header has text from a site, and no reason has the password.

use std::error::Error as _;
use std::io::{self, ErrorKind};
use std::time::Duration;

use lettre::address::Envelope;
use lettre::message::header::{self, ContentType, HeaderName, HeaderValue};
use lettre::message::{Mailbox, Mailboxes};
use lettre::transport::smtp::Error as SmtpError;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{CertificateStore, SmtpConnection, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::ClientId;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use scrape_core::config::{self, Email, Encryption, SmtpServer};
use scrape_core::text::{clip, printable};

use super::message::Message;
use super::outcome::{Attempts, Failure, Fault};
use crate::net::tls;

const MAX_REPLY_WIDTH: usize = 200;
/// The reply to a message that is too large.
const TOO_LARGE: u16 = 552;
/// The reply of a server that is shutting down or is too busy.
const CLOSING: u16 = 421;

/// Sends a message, and returns a reason for each recipient that the server refused while it accepted others.
pub fn send(
    email: &Email,
    message: &Message,
    extra_roots: &[CertificateDer<'static>],
    attempts: Attempts,
) -> Result<Vec<String>, Failure> {
    let mail = compose(email, message)
        .map_err(|error| Failure::permanent(Fault::Destination, format!("the email cannot be written: {error}")))?;
    attempts.run(|is_last_attempt| {
        let mut connection = connect(&email.server, extra_roots, attempts.timeout)?;
        let result = submit(&mut connection, &email.server, &mail, is_last_attempt);
        // This says `QUIT`, whose answer changes nothing.
        connection.abort();
        result
    })
}

fn compose(email: &Email, message: &Message) -> anyhow::Result<lettre::Message> {
    let from = mailbox(&email.from)?;
    let to: Mailboxes = email.to.iter().map(mailbox).collect::<anyhow::Result<_>>()?;
    let envelope = Envelope::new(Some(from.email.clone()), to.iter().map(|to| to.email.clone()).collect())?;
    // By RFC 3834 this header stops automatic replies, such as notices of absence.
    let auto_submitted = HeaderValue::new(HeaderName::new_from_ascii_str("Auto-Submitted"), "auto-generated".into());

    let builder = lettre::Message::builder()
        .message_id(Some(format!("<{}@{}>", message.key, from.email.domain())))
        .from(from)
        .header(header::To::from(to))
        .subject(&message.subject)
        .raw_header(auto_submitted)
        .header(ContentType::TEXT_PLAIN)
        .envelope(envelope);
    Ok(builder.body(message.body.clone())?)
}

fn mailbox(mailbox: &config::Mailbox) -> anyhow::Result<Mailbox> {
    Ok(Mailbox::new(mailbox.name.clone(), mailbox.address.parse()?))
}

/// Returns a connection that is encrypted and verified, unless the config says otherwise.
fn connect(
    server: &SmtpServer,
    extra_roots: &[CertificateDer<'static>],
    timeout: Duration,
) -> Result<SmtpConnection, Failure> {
    let connect_failure = |error| {
        let mut failure = failure(&error, Fault::Destination);
        failure.reason += &format!(" (on port {})", server.port);
        failure
    };
    // lettre cannot be given the engine's verifier. It still checks that the server has its certificate's key, and
    // the certificate itself is verified below, when nothing but the greeting has been sent.
    let tls_parameters = TlsParameters::builder(server.host.clone())
        .certificate_store(CertificateStore::None)
        .dangerous_accept_invalid_certs(true)
        .build_rustls()
        .map_err(connect_failure)?;

    let client_name = ClientId::default();
    let address = (server.host.as_str(), server.port);
    let implicit_tls = (server.encryption == Encryption::ImplicitTls).then_some(&tls_parameters);
    let mut connection =
        SmtpConnection::connect(address, Some(timeout), &client_name, implicit_tls, None).map_err(connect_failure)?;
    match server.encryption {
        Encryption::None => return Ok(connection),
        Encryption::ImplicitTls => {}
        Encryption::StartTls if connection.can_starttls() => {
            connection.starttls(&tls_parameters, &client_name).map_err(connect_failure)?;
        }
        Encryption::StartTls => {
            let reason = "it does not offer STARTTLS; to send without encryption, set starttls = false";
            return Err(Failure::permanent(Fault::Destination, reason));
        }
    }

    let chain = connection.certificate_chain().map_err(connect_failure)?;
    verify(chain, &server.host, extra_roots)
        .map_err(|error| Failure::permanent(Fault::Destination, tls::explain(&error)))?;
    Ok(connection)
}

/// Verifies a server's certificate exactly as a site's is verified.
fn verify(chain: Vec<Vec<u8>>, host: &str, extra_roots: &[CertificateDer<'static>]) -> Result<(), rustls::Error> {
    let chain: Vec<CertificateDer> = chain.into_iter().map(CertificateDer::from).collect();
    let (leaf, intermediates) = chain.split_first().ok_or(rustls::Error::NoCertificatesPresented)?;
    let name = ServerName::try_from(host).map_err(|_| rustls::Error::UnsupportedNameType)?;
    let verifier = tls::verifier(extra_roots.to_vec());
    verifier.verify_server_cert(leaf, intermediates, &name, &[], UnixTime::now())?;
    Ok(())
}

fn submit(
    connection: &mut SmtpConnection,
    server: &SmtpServer,
    mail: &lettre::Message,
    is_last_attempt: bool,
) -> Result<Vec<String>, Failure> {
    if let Some((user, password)) = &server.login {
        log_in(connection, Credentials::new(user.clone(), password.clone()))?;
    }
    let destination_failure = |error| failure(&error, Fault::Destination);
    connection.command(Mail::new(mail.envelope().from().cloned(), Vec::new())).map_err(destination_failure)?;
    let refused_recipients = name_recipients(connection, mail.envelope(), is_last_attempt)?;
    connection.command(Data).map_err(destination_failure)?;

    let Err(error) = connection.message(&mail.formatted()) else { return Ok(refused_recipients) };
    let fault = match error.status().map(u16::from) {
        Some(TOO_LARGE) => Fault::Size,
        Some(CLOSING) => Fault::Destination,
        _ if error.is_permanent() => Fault::Content,
        _ => Fault::Unknown,
    };
    Err(failure(&error, fault))
}

fn log_in(connection: &mut SmtpConnection, credentials: Credentials) -> Result<(), Failure> {
    const MECHANISMS: [Mechanism; 2] = [Mechanism::Plain, Mechanism::Login];
    if connection.server_info().get_auth_mechanism(&MECHANISMS).is_none() {
        let reason = "it offers no login by password on this connection, and `smtp` has a user name";
        return Err(Failure::permanent(Fault::Destination, reason));
    }

    let Err(error) = connection.auth(&MECHANISMS, &credentials) else { return Ok(()) };
    let mut failure = failure(&error, Fault::Destination);
    // The text of the reply is left out, since a server may quote the command, which holds the password.
    failure.reason = match error.status() {
        Some(code) => format!("it refused the login, with the code {code}"),
        None => "it did not complete the login".to_owned(),
    };
    Err(failure)
}

/// Names each recipient, and returns the reasons of those that are refused. It fails if all are.
///
/// A recipient that is refused for now holds the others up only until the last attempt.
fn name_recipients(
    connection: &mut SmtpConnection,
    envelope: &Envelope,
    is_last_attempt: bool,
) -> Result<Vec<String>, Failure> {
    let mut refusals = Vec::new();
    for address in envelope.to() {
        let Err(error) = connection.command(Rcpt::new(address.clone(), Vec::new())) else { continue };
        let mut failure = failure(&error, Fault::Destination);
        failure.reason = format!("for {address}, {}", failure.reason);
        if error.status().is_none() || (failure.is_transient && !is_last_attempt) {
            return Err(failure);
        }
        refusals.push(failure.reason);
    }

    if refusals.len() == envelope.to().len() {
        return Err(Failure::permanent(Fault::Destination, refusals.join("; ")));
    }
    Ok(refusals)
}

/// Describes an error. A 5xx reply and most errors of TLS are permanent, and anything else may pass.
fn failure(error: &SmtpError, fault: Fault) -> Failure {
    let detail = error.source().map(ToString::to_string).unwrap_or_default();
    let detail = printable(&clip(&detail, MAX_REPLY_WIDTH));
    if let Some(code) = error.status() {
        let reason = format!("it answered {code} {detail}");
        return Failure { is_transient: error.is_transient(), ..Failure::permanent(fault, reason) };
    }

    let Some(io_error) = error.source().and_then(|source| source.downcast_ref::<io::Error>()) else {
        return Failure::transient(fault, format!("it hung up or does not speak SMTP: {detail}"));
    };
    match io_error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        Some(rustls::Error::InvalidMessage(_)) => Failure::permanent(fault, "it does not start with TLS; try smtp://"),
        Some(tls_error) => {
            Failure { is_transient: tls::is_transient(tls_error), ..Failure::permanent(fault, tls::explain(tls_error)) }
        }
        None if matches!(io_error.kind(), ErrorKind::TimedOut | ErrorKind::WouldBlock) => {
            Failure::transient(fault, "it does not answer")
        }
        None => Failure::transient(fault, format!("the connection failed: {detail}")),
    }
}
