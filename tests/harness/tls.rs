//! rustls servers, with certificates made for each test.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;

use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ConfigBuilder, ServerConfig, WantsVerifier};
use tokio::runtime::Runtime;

use super::html;

pub type Authority = CertifiedIssuer<'static, KeyPair>;
pub type Identity = (CertificateDer<'static>, PrivateKeyDer<'static>);

pub fn parameters(name: &str, is_authority: bool) -> CertificateParams {
    let mut parameters = CertificateParams::new([name.to_owned()]).unwrap();
    parameters.distinguished_name.push(DnType::CommonName, name);
    if is_authority {
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    }
    parameters
}

pub fn authority(name: &str) -> Authority {
    CertifiedIssuer::self_signed(parameters(name, true), KeyPair::generate().unwrap()).unwrap()
}

pub fn issue(authority: &Authority, name: &str, years: (i32, i32)) -> Identity {
    let (key, mut parameters) = (KeyPair::generate().unwrap(), parameters(name, false));
    (parameters.not_before, parameters.not_after) = (date_time_ymd(years.0, 1, 1), date_time_ymd(years.1, 1, 1));
    (parameters.signed_by(&key, authority).unwrap().into(), key.into())
}

pub fn own_identity(authority: &Authority) -> Identity {
    (authority.der().clone(), PrivateKeyDer::Pkcs8(authority.key().serialize_der().into()))
}

pub fn builder() -> ConfigBuilder<ServerConfig, WantsVerifier> {
    ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions().unwrap()
}

pub fn server((certificate, key): Identity) -> ServerConfig {
    builder().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap()
}

/// Serves pages titled with the HTTP version that they were asked for in, and returns the URL.
pub fn serve(runtime: &Runtime, config: ServerConfig) -> String {
    let listener = runtime.block_on(tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let url = format!("https://shop.localhost:{}/", listener.local_addr().unwrap().port());
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    runtime.spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let Ok(stream) = acceptor.accept(stream).await else { continue };
            let service = service_fn(|request: hyper::Request<_>| async move {
                Ok::<_, Infallible>(hyper::Response::new(html(&format!("{:?}", request.version()), &["/a"])))
            });
            if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                tokio::spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service));
            } else {
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        }
    });
    url
}
