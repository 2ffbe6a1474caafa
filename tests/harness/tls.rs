//! HTTPS servers built on rustls, and the certificates for them. Each test generates its own keys.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ConfigBuilder, ServerConfig, WantsVerifier};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;

use super::{Site, html};

/// A certificate authority: its certificate, and the key that it signs with.
pub type Authority = CertifiedIssuer<'static, KeyPair>;

/// A certificate and its private key.
pub type Identity = (CertificateDer<'static>, PrivateKeyDer<'static>);

/// Returns the parameters of a certificate that has `name` as its common name and its only alternative name.
pub fn parameters(name: &str, is_authority: bool) -> CertificateParams {
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, name);
    if is_authority {
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    parameters
}

/// Creates a self-signed root authority.
pub fn authority(name: &str) -> Authority {
    CertifiedIssuer::self_signed(parameters(name, true), KeyPair::generate().unwrap()).unwrap()
}

/// Issues a certificate for `name`, which is valid from 1 January of `start_year` to 1 January of `end_year`.
pub fn issue(authority: &Authority, name: &str, (start_year, end_year): (i32, i32)) -> Identity {
    let mut parameters = parameters(name, false);
    parameters.not_before = date_time_ymd(start_year, 1, 1);
    parameters.not_after = date_time_ymd(end_year, 1, 1);

    let key = KeyPair::generate().unwrap();
    let certificate = parameters.signed_by(&key, authority).unwrap();
    (certificate.into(), key.into())
}

/// Returns the certificate and key of `authority` itself, for a server that presents a self-signed certificate.
pub fn self_signed_identity(authority: &Authority) -> Identity {
    let key = PrivateKeyDer::Pkcs8(authority.key().serialize_der().into());
    (authority.der().clone(), key)
}

/// Begins a server config with the default cipher suites and TLS versions.
pub fn builder() -> ConfigBuilder<ServerConfig, WantsVerifier> {
    ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions().unwrap()
}

/// Returns the config of a server that presents this certificate and asks clients for none.
pub fn server((certificate, key): Identity) -> ServerConfig {
    builder().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap()
}

/// Starts an HTTPS server on `runtime`, and returns its URL, whose host is `shop.localhost`.
///
/// Every page links to `/a`, and its title is the HTTP version of the request.
pub fn serve(runtime: &Runtime, config: ServerConfig) -> String {
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let port = listener.local_addr().unwrap().port();
    runtime.spawn(accept_connections(listener, TlsAcceptor::from(Arc::new(config))));
    format!("https://shop.localhost:{port}/")
}

/// Makes `site` available with TLS on another port, and returns that port.
pub fn add_tls(runtime: &Runtime, config: ServerConfig, site: &Site) -> u16 {
    let listener = runtime.block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let port = listener.local_addr().unwrap().port();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let site_port = site.port;
    runtime.spawn(async move {
        while let Ok((tcp_stream, _)) = listener.accept().await {
            let handshake = acceptor.accept(tcp_stream);
            tokio::spawn(async move {
                let mut site_stream = TcpStream::connect((Ipv4Addr::LOCALHOST, site_port)).await?;
                tokio::io::copy_bidirectional(&mut handshake.await?, &mut site_stream).await
            });
        }
    });
    port
}

/// Serves each connection in the HTTP version that its handshake chose.
async fn accept_connections(listener: TcpListener, acceptor: TlsAcceptor) {
    while let Ok((tcp_stream, _)) = listener.accept().await {
        // Many tests make the handshake fail on purpose.
        let Ok(tls_stream) = acceptor.accept(tcp_stream).await else { continue };
        let (_, session) = tls_stream.get_ref();
        let is_http2 = session.alpn_protocol() == Some(b"h2");

        let io = TokioIo::new(tls_stream);
        let service = service_fn(version_page);
        if is_http2 {
            tokio::spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(io, service));
        } else {
            tokio::spawn(http1::Builder::new().serve_connection(io, service));
        }
    }
}

/// Answers with a page whose title is the HTTP version of the request.
async fn version_page(request: Request<Incoming>) -> Result<Response<String>, Infallible> {
    let title = format!("{:?}", request.version());
    Ok(Response::new(html(&title, &["/a"])))
}
