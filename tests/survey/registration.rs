//! RDAP and WHOIS servers, as RFC 9083, 9224 and 3912 describe them.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::{configure, dnsmasq, rows};
use crate::harness::{Reply, Site, Trial, assert_has};

/// Returns its address, and the queries that it has had.
fn whois(answer: impl Fn(&str) -> String + Send + 'static) -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, queries) = (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let (address, noted) = (listener.local_addr().unwrap().to_string(), Arc::clone(&queries));
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let query = BufReader::new(&stream).lines().next().unwrap().unwrap();
            noted.lock().unwrap().push(query.clone());
            stream.write_all(answer(&query).as_bytes()).unwrap();
        }
    });
    (address, queries)
}

#[test]
fn a_domain_is_asked_about_once_by_rdap_or_else_by_whois() {
    let trial = Trial::empty();
    let Some((_dns, resolver)) = dnsmasq(&trial, "address=/test/127.0.0.1") else { return };
    let rdap = Site::new(|hit| {
        let answer = match (&*hit.path, hit.turn) {
            ("/dns.json", _) => json!({ "services": [[["test"], [format!("http://{}/v1/", hit.headers["host"])]]] }),
            ("/v1/domain/shop.test", 0) => return Reply::status(429).header("Retry-After", "0"),
            ("/v1/domain/shop.test", _) => json!({
                "objectClassName": "domain",
                "status": ["active"],
                "events": [{ "eventAction": "expiration", "eventDate": "2020-01-02T03:04:05Z" }],
                "entities": [{ "roles": ["registrar"], "vcardArray": ["vcard", [["fn", {}, "text", "First Names"]]] }],
            }),
            ("/v1/domain/free.test", _) => return Reply::status(404),
            _ => return Reply::status(500),
        };
        Reply::new(200, "application/rdap+json", answer.to_string())
    });
    let (registry, queries) = whois(|domain| match domain {
        "old.test" => {
            "Domain Name: OLD.TEST\r\nRegistrar: Second Names\r\nRegistry Expiry Date: 2999-01-01T00:00:00Z\r\n"
                .to_owned()
        }
        _ => "Too many queries.\r\n".to_owned(),
    });
    let (root, _) = whois(move |_| format!("refer: {registry}\r\n"));
    let site = Site::of(&[("/", &[])]);
    let sites = ["shop", "blog.shop", "free", "old", "broken"].map(|name| format!("http://{name}.test:{}/", site.port));
    let survey =
        json!({ "resolvers": resolver, "rdap": rdap.url("/dns.json"), "whois": root, "registration_rate": 50 });
    configure(&trial, &sites, survey, json!({}));
    trial.run();
    assert_eq!(rdap.hit_count(), 0);

    let own_cache = "export XDG_CACHE_HOME=$PWD/cache";
    for run in [2, 3] {
        trial.start_after(own_cache, "run job.toml --set survey.registration=true --set survey.page=false").expect(0);
        let sql = format!(
            "SELECT host, registered, registrar, expires_on, registration_source FROM site WHERE _run = {run} ORDER BY 1"
        );
        let wanted = json!([
            ["blog.shop.test", 1, "First Names", "2020-01-02", "rdap"],
            ["broken.test", null, null, null, null],
            ["free.test", 0, null, null, "rdap"],
            ["old.test", 1, "Second Names", "2999-01-01", "whois"],
            ["shop.test", 1, "First Names", "2020-01-02", "rdap"],
        ]);
        assert_eq!(rows(&trial, &sql), wanted);
    }
    assert_eq!(rdap.fetched().iter().filter(|path| path.ends_with("shop.test")).count(), 2);
    assert_eq!(queries.lock().unwrap().iter().filter(|query| *query == "old.test").count(), 1);
    assert_has(
        &rows(&trial, "SELECT part, detail FROM site_failure").to_string(),
        &["registration", "RDAP: it answered 500", "Too many queries"],
    );
    assert_eq!(
        rows(&trial, "SELECT count(*) FROM finding WHERE finding = 'domain_expires_soon' AND _run = 2"),
        json!([[2]])
    );
}
