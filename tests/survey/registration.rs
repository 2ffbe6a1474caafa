//! Tests of domain registration look-ups, against RDAP and WHOIS servers that follow RFC 9083, 9224 and 3912.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::{DnsServer, USE_PRIVATE_CACHE, configure_survey, rows};
use crate::harness::{ReceivedRequest, Reply, Site, Workspace, assert_contains_all};

/// A WHOIS server on loopback.
struct WhoisServer {
    address: String,
    /// The queries that the server has received.
    queries: Arc<Mutex<Vec<String>>>,
}

impl WhoisServer {
    /// Starts a server that replies to each query with the text that `answer` returns.
    fn start(answer: impl Fn(&str) -> String + Send + 'static) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let queries = Arc::new(Mutex::new(Vec::new()));

        let received = Arc::clone(&queries);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let query = BufReader::new(&stream).lines().next().unwrap().unwrap();
                received.lock().push(query.clone());
                stream.write_all(answer(&query).as_bytes()).unwrap();
            }
        });
        Self { address, queries }
    }
}

/// Answers as both the RDAP bootstrap registry and the RDAP server for `.test`.
///
/// `shop.test` is registered, though its first query is rate-limited. `free.test` is not registered. A query for any
/// other domain fails.
fn answer_rdap(request: &ReceivedRequest) -> Reply {
    let body = match request.path.as_str() {
        "/dns.json" => json!({ "services": [[["test"], [format!("http://{}/v1/", request.headers["host"])]]] }),
        "/v1/domain/shop.test" if request.earlier_requests == 0 => {
            return Reply::status(429).header("Retry-After", "0");
        }
        "/v1/domain/shop.test" => json!({
            "objectClassName": "domain",
            "status": ["active"],
            "events": [{ "eventAction": "expiration", "eventDate": "2020-01-02T03:04:05Z" }],
            "entities": [{ "roles": ["registrar"], "vcardArray": ["vcard", [["fn", {}, "text", "First Names"]]] }],
        }),
        "/v1/domain/free.test" => return Reply::status(404),
        _ => return Reply::status(500),
    };
    Reply::new(200, "application/rdap+json", body.to_string())
}

/// Answers as a WHOIS registry that knows `old.test` and refuses every other query.
fn answer_whois(domain: &str) -> String {
    let text = if domain == "old.test" {
        "Domain Name: OLD.TEST\r\nRegistrar: Second Names\r\nRegistry Expiry Date: 2999-01-01T00:00:00Z\r\n"
    } else {
        "Too many queries.\r\n"
    };
    text.to_owned()
}

#[test]
fn a_domain_is_looked_up_once_by_rdap_or_else_by_whois() {
    let workspace = Workspace::empty();
    let Some(dns) = DnsServer::start(&workspace, "address=/test/127.0.0.1") else { return };
    let rdap = Site::new(answer_rdap);
    let whois_registry = WhoisServer::start(answer_whois);
    let referral = format!("refer: {}\r\n", whois_registry.address);
    let whois_root = WhoisServer::start(move |_| referral.clone());

    let site = Site::from_pages(&[("/", &[])]);
    let names = ["shop", "blog.shop", "free", "old", "broken"];
    let sites: Vec<String> = names.iter().map(|name| format!("http://{name}.test:{}/", site.port)).collect();
    let survey = json!({
        "resolvers": dns.address,
        "rdap": rdap.url("/dns.json"),
        "whois": whois_root.address,
        "registration_rate": 50,
    });
    configure_survey(&workspace, &sites, survey, json!({}));

    // Registration look-ups are off by default.
    workspace.run();
    assert_eq!(rdap.request_count(), 0);

    // Run 2 asks the registries, and run 3 finds their answers in the cache.
    for run in [2, 3] {
        let arguments = "run job.toml --set survey.registration=true --set survey.page=false";
        workspace.start_with_setup(USE_PRIVATE_CACHE, arguments).expect(0);

        let sql = format!(
            "SELECT host, registered, registrar, expires_on, registration_source \
             FROM site WHERE _run = {run} ORDER BY 1"
        );
        let expected = json!([
            ["blog.shop.test", 1, "First Names", "2020-01-02", "rdap"],
            ["broken.test", null, null, null, null],
            ["free.test", 0, null, null, "rdap"],
            ["old.test", 1, "Second Names", "2999-01-01", "whois"],
            ["shop.test", 1, "First Names", "2020-01-02", "rdap"],
        ]);
        assert_eq!(rows(&workspace, &sql), expected);
    }

    // The two RDAP queries are the rate-limited one and its retry.
    let rdap_queries = rdap.fetched().iter().filter(|path| path.ends_with("shop.test")).count();
    assert_eq!(rdap_queries, 2);
    let whois_queries = whois_registry.queries.lock().iter().filter(|query| *query == "old.test").count();
    assert_eq!(whois_queries, 1);

    let failures = rows(&workspace, "SELECT part, detail FROM site_failure").to_string();
    assert_contains_all(&failures, &["registration", "RDAP: it answered 500", "Too many queries"]);
    let expiring = rows(&workspace, "SELECT count(*) FROM finding WHERE finding = 'domain_expires_soon' AND _run = 2");
    assert_eq!(expiring, json!([[2]]));
}
