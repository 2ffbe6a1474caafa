//! Tests HTTPS and HTTP/2, against servers whose certificates are made for each test.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rcgen::{CertifiedIssuer, KeyPair, date_time_ymd};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

use crate::harness::tls::{Authority, authority, builder, issue, parameters, self_signed_identity, serve, server};
use crate::harness::{Site, Workspace, assert_contains_all};

/// The host name in the URLs that [`serve`] returns.
const HOST: &str = "shop.localhost";

/// The first and last years of a certificate that is currently valid.
const VALID_YEARS: (i32, i32) = (2000, 2200);

/// Returns a workspace that crawls `url` with `authority` as its `ca_file`.
fn workspace_trusting(url: &str, authority: &Authority) -> Workspace {
    let workspace = Workspace::new(url, json!({ "http": { "ca_file": "ca.pem" } }));
    // The file is written as a Windows editor might save it: with a byte order mark, a title and CRLF line endings.
    workspace.write("ca.pem", format!("\u{feff}Our authority\r\n{}", authority.pem().replace('\n', "\r\n")));
    workspace
}

/// Returns the config of a server that has a valid certificate from `authority`, and requires one from each client.
fn server_requiring_client_certificate(authority: &Authority) -> ServerConfig {
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let verifier =
        WebPkiClientVerifier::builder_with_provider(roots.into(), default_provider().into()).build().unwrap();

    let (certificate, key) = issue(authority, HOST, VALID_YEARS);
    builder().with_client_cert_verifier(verifier).with_single_cert(vec![certificate], key).unwrap()
}

/// Returns a self-signed certificate that has the right name, but has expired.
fn expired_authority() -> Authority {
    let mut parameters = parameters(HOST, true);
    parameters.not_after = date_time_ymd(2002, 1, 1);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// Asserts that a crawl of `url` that trusts `trusted` fails with a TLS error, and prints `message`.
#[track_caller]
fn assert_tls_fails(url: &str, trusted: &Authority, message: &str) {
    let workspace = workspace_trusting(url, trusted);

    let stderr = workspace.run_command("run job.toml", 1).stderr;

    assert_contains_all(&stderr, &[message]);
    assert_eq!(workspace.page(url)["error"], "tls");
}

#[test]
fn a_trusted_server_is_crawled_in_the_best_version_that_it_offers() {
    let runtime = Runtime::new().unwrap();
    let ours = authority("ours");
    let self_signed = authority(HOST);
    let mut with_h2 = server(issue(&ours, HOST, VALID_YEARS));
    with_h2.alpn_protocols = vec![b"h2".into()];

    for (config, trusted, version) in [
        (with_h2, &ours, "HTTP/2.0"),
        (server(issue(&ours, HOST, VALID_YEARS)), &ours, "HTTP/1.1"),
        (server(self_signed_identity(&self_signed)), &self_signed, "HTTP/1.1"),
    ] {
        let url = serve(&runtime, config);
        let workspace = workspace_trusting(&url, trusted);

        workspace.run();

        // The server has two pages, and titles each with the request's HTTP version.
        assert_eq!(workspace.titles(), [version; 2]);
    }
}

#[test]
fn each_way_that_tls_fails_has_its_own_message() {
    let runtime = Runtime::new().unwrap();
    let serve_as = |identity| serve(&runtime, server(identity));
    let ours = authority("ours");
    let theirs = authority("theirs");
    // This authority has the trusted one's name, but another key.
    let impostor = authority("ours");

    for (identity, message) in [
        (issue(&ours, HOST, (2000, 2001)), "expired on Mon, 01 Jan 2001"),
        (issue(&ours, HOST, (2199, 2200)), "not valid until"),
        (issue(&ours, "other.example", VALID_YEARS), "for another name: other.example, not shop.localhost"),
        (issue(&theirs, HOST, VALID_YEARS), "issuer is not trusted"),
        (issue(&impostor, HOST, VALID_YEARS), "signature"),
        (self_signed_identity(&authority(HOST)), "is self-signed and not trusted"),
    ] {
        assert_tls_fails(&serve_as(identity), &ours, message);
    }

    // A self-signed certificate that is trusted must still have the right name and dates.
    let misnamed = authority("other.example");
    assert_tls_fails(&serve_as(self_signed_identity(&misnamed)), &misnamed, "for another name");
    let expired = expired_authority();
    assert_tls_fails(&serve_as(self_signed_identity(&expired)), &expired, "expired");

    let url = serve(&runtime, server_requiring_client_certificate(&ours));
    assert_tls_fails(&url, &ours, "client certificate");

    let plain_site = Site::from_pages(&[]);
    let url = plain_site.url("/").replace("http:", "https:");
    assert_tls_fails(&url, &ours, "does not speak TLS");
}

/// Starts a server that hands each connection to `serve`, and returns a workspace that crawls it and its URL.
fn workspace_with_raw_server<F: Future<Output = ()> + Send + 'static>(
    runtime: &Runtime,
    protocols: &[&str],
    serve: impl Fn(TlsStream<TcpStream>) -> F + Send + 'static,
) -> (Workspace, String) {
    let authority = authority("Test authority");
    let mut config = server(issue(&authority, HOST, VALID_YEARS));
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{HOST}:{}/", listener.local_addr().unwrap().port());
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            if let Ok(stream) = acceptor.accept(stream).await {
                tokio::spawn(serve(stream));
            }
        }
    });
    (workspace_trusting(&url, &authority), url)
}

/// Answers one HTTP/1.1 request, and closes the connection with no `close_notify`. Only `/short` declares a length.
async fn answer_and_hang_up(stream: TlsStream<TcpStream>) {
    let mut stream = BufReader::new(stream);
    let mut request = String::new();
    while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).await.is_ok_and(|bytes| bytes > 0) {}

    let length = if request.starts_with("GET /short") { "Content-Length: 999\r\n" } else { "" };
    let head = format!("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nConnection: close\r\n{length}\r\n");
    _ = stream.write_all((head + "<title>whole</title><a href=/short></a>").as_bytes()).await;
    _ = stream.flush().await;
}

#[test]
fn a_body_with_no_length_may_end_without_close_notify_but_one_with_a_length_must_be_whole() {
    let runtime = Runtime::new().unwrap();
    let (workspace, url) = workspace_with_raw_server(&runtime, &[], answer_and_hang_up);

    workspace.run();

    assert_eq!(workspace.titles(), ["whole"]);
    assert_eq!(workspace.page(&format!("{url}short"))["error"], "body");
}

#[test]
fn an_origin_that_demands_http_1_1_gets_it_from_then_on() {
    let runtime = Runtime::new().unwrap();
    let resets = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&resets);
    let (workspace, url) = workspace_with_raw_server(&runtime, &["h2", "http/1.1"], move |stream| {
        let counter = Arc::clone(&counter);
        async move {
            if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
                return answer_and_hang_up(stream).await;
            }
            let mut connection = h2::server::handshake(stream).await.unwrap();
            while let Some(Ok((_, mut response))) = connection.accept().await {
                counter.fetch_add(1, Ordering::SeqCst);
                response.send_reset(h2::Reason::HTTP_1_1_REQUIRED);
            }
        }
    });

    workspace.run();

    assert_eq!(workspace.titles(), ["whole"]);
    assert_eq!(workspace.page(&url)["attempts"], 1);
    assert_eq!(resets.load(Ordering::SeqCst), 1);
}
