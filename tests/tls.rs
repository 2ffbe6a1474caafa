//! HTTPS and HTTP/2.

use rcgen::{CertifiedIssuer, KeyPair, date_time_ymd};
use rustls::RootCertStore;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::server::WebPkiClientVerifier;
use serde_json::json;
use tokio::runtime::Runtime;

use crate::harness::tls::{Authority, authority, builder, issue, own_identity, parameters, serve, server};
use crate::harness::{Site, Trial, assert_has};

fn trusting(url: &str, authority: &Authority) -> Trial {
    let trial = Trial::new(url, json!({ "http": { "ca_file": "ca.pem" } }));
    trial.write("ca.pem", format!("\u{feff}Our authority\r\n{}", authority.pem().replace('\n', "\r\n")));
    trial
}

const VALID: (i32, i32) = (2000, 2200);

#[test]
fn a_trusted_server_is_crawled_in_the_best_version_that_it_offers() {
    let (runtime, ours, itself) = (Runtime::new().unwrap(), authority("ours"), authority("shop.localhost"));
    let mut with_h2 = server(issue(&ours, "shop.localhost", VALID));
    with_h2.alpn_protocols = vec![b"h2".into()];
    for (config, trusted, version) in [
        (with_h2, &ours, "HTTP/2.0"),
        (server(issue(&ours, "shop.localhost", VALID)), &ours, "HTTP/1.1"),
        (server(own_identity(&itself)), &itself, "HTTP/1.1"),
    ] {
        let trial = trusting(&serve(&runtime, config), trusted);
        trial.run();
        assert_eq!(trial.titles(), [version; 2]);
    }
}

#[test]
fn each_way_that_tls_fails_has_its_own_message() {
    let (runtime, ours, misnamed) = (Runtime::new().unwrap(), authority("ours"), authority("other.example"));
    let mut roots = RootCertStore::empty();
    roots.add(ours.der().clone()).unwrap();
    let (certificate, key) = issue(&ours, "shop.localhost", VALID);
    let wants_client = builder().with_client_cert_verifier(
        WebPkiClientVerifier::builder_with_provider(roots.into(), default_provider().into()).build().unwrap(),
    );
    let mut expired = parameters("shop.localhost", true);
    expired.not_after = date_time_ymd(2002, 1, 1);
    let expired = CertifiedIssuer::self_signed(expired, KeyPair::generate().unwrap()).unwrap();
    let plain = Site::of(&[]);
    let at = |identity| serve(&runtime, server(identity));
    for (url, trusted, message) in [
        (at(issue(&ours, "shop.localhost", (2000, 2001))), &ours, "expired on Mon, 01 Jan 2001"),
        (at(issue(&ours, "shop.localhost", (2199, 2200))), &ours, "not valid until"),
        (at(issue(&ours, "other.example", VALID)), &ours, "for another name: other.example, not shop.localhost"),
        (at(issue(&authority("theirs"), "shop.localhost", VALID)), &ours, "issuer is not trusted"),
        (at(issue(&authority("ours"), "shop.localhost", VALID)), &ours, "signature"),
        (at(own_identity(&authority("shop.localhost"))), &ours, "is self-signed and not trusted"),
        (at(own_identity(&misnamed)), &misnamed, "for another name"),
        (at(own_identity(&expired)), &expired, "expired"),
        (serve(&runtime, wants_client.with_single_cert(vec![certificate], key).unwrap()), &ours, "client certificate"),
        (plain.url("/").replace("http:", "https:"), &ours, "does not speak TLS"),
    ] {
        let trial = trusting(&url, trusted);
        assert_has(&trial.engine("run job.toml", 1).stderr, &[message]);
        assert_eq!(trial.page(&url)["error"], "tls");
    }
}
