//! Healthy, dead, slow and misconfigured sites.

use std::fs;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::{Duration, SystemTime};

use maxminddb_writer::paths::IpAddrWithMask;
use rcgen::{CustomExtension, KeyPair};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::{configure, dnsmasq, rows};
use crate::harness::tls::{Authority, authority, issue, own_identity, parameters, serve, server};
use crate::harness::{
    Daemon, Gate, Reply, Site, Trial, assert_has, free_port, html, json_lines, repository, tools, wait_until,
};

const ZONE: &str =
    "host-record=shop.test,www.shop.test,expired.test,wrong.test,own.test,plain.test,dead.test,slow.test,127.0.0.1
cname=alias.shop.test,shop.test
mx-host=shop.test,aspmx.l.google.com,5
txt-record=shop.test,\"v=spf1 \",\"-all\"
txt-record=_dmarc.shop.test,v=DMARC1; p=reject
caa-record=shop.test,0,issue,ca.example
dns-rr=shop.test,2,026e73047465737400";
const FRONT_PAGE: &str = r#"<html lang=en><title>The Shop</title><meta name=description content="Pots"><meta name=keywords content="a, b">
<meta name=viewport content="width=device-width"><meta name=generator content="WordPress 6.5"><link rel=canonical href=/>
<script>gtag('config', 'G-AB12CD34EF'); fbq('init', "1234567890")</script><script type=application/ld+json>{"@type": "Store"}</script>
<a href=https://www.instagram.com/shop></a><a href=https://twitter.com/intent/tweet></a><a href=/other></a>"#;

/// It redirects from the first port to the second, where its certificate has ten days left.
fn nginx(trial: &Trial, authority: &Authority, [plain, secure]: [u16; 2]) -> Option<Daemon> {
    let (key, mut about) =
        (KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap(), parameters("www.shop.test", false));
    about.not_after = (SystemTime::now() + Duration::from_secs(10 * 86_400)).into();
    let domain_validated = vec![0x30, 0x0a, 0x30, 0x08, 0x06, 0x06, 0x67, 0x81, 0x0c, 0x01, 0x02, 0x01];
    about.custom_extensions.push(CustomExtension::from_oid_content(&[2, 5, 29, 32], domain_validated));
    trial.write("site.pem", about.signed_by(&key, authority).unwrap().pem() + &key.serialize_pem());
    trial.write("index.html", FRONT_PAGE);
    let temporary =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path tmp;")).concat();
    let settings = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}} http {{ access_log off; {temporary}
         server {{ listen 127.0.0.1:{plain}; return 301 https://www.shop.test:{secure}$uri; }}
         server {{ listen 127.0.0.1:{secure} ssl; ssl_certificate site.pem; ssl_certificate_key site.pem; ssl_protocols TLSv1.2; root .;
             ssl_ciphers ECDHE-ECDSA-AES128-GCM-SHA256; add_header Set-Cookie 'id=private-value; Secure; SameSite=Lax; Max-Age=9';
             add_header Content-Security-Policy \"frame-ancestors 'none'\"; add_header Strict-Transport-Security max-age=9; }} }}"
    );
    trial.write("nginx.conf", settings);
    Some(Daemon::start(trial, &tools("nginx")?, "nginx -p . -c nginx.conf -e stderr", secure))
}

fn write_map(trial: &Trial, name: &str, entry: impl serde::Serialize) {
    let mut map = maxminddb_writer::Database::default();
    map.metadata.binary_format_major_version = 2;
    let entry = map.insert_value(entry).unwrap();
    map.insert_node("127.0.0.0/8".parse::<IpAddrWithMask>().unwrap(), entry);
    map.write_to(fs::File::create(trial.path(name)).unwrap()).unwrap();
}

#[test]
fn each_kind_of_site_gets_its_own_right_rows() {
    let (trial, runtime, trusted, ports) =
        (Trial::empty(), Runtime::new().unwrap(), authority("Test CA"), [free_port(), free_port()]);
    let (Some((_dns, resolver)), Some(_nginx)) = (dnsmasq(&trial, ZONE), nginx(&trial, &trusted, ports)) else {
        return;
    };
    let secure = |host, identity| serve(&runtime, server(identity)).replace("shop.localhost", host);
    let gate = Gate::default();
    let held = gate.clone();
    let plain = Site::new(move |hit| match &*hit.path {
        "/slow" => {
            held.wait();
            Reply::status(200)
        }
        "/loop" => Reply::redirect("/loop"),
        _ => Reply::new(403, "text/html", html("Keep out", &[])).header("X-Powered-By", "PHP/8.3.1"),
    });
    let sites = [
        format!("http://shop.test:{}/", ports[0]),
        format!("http://alias.shop.test:{}/", ports[0]),
        secure("expired.test", issue(&trusted, "expired.test", (2001, 2002))),
        secure("wrong.test", issue(&trusted, "other.test", (2020, 2099))),
        secure("own.test", own_identity(&authority("own.test"))),
        format!("plain.test:{}", plain.port),
        format!("http://slow.test:{}/slow", plain.port),
        format!("http://dead.test:{}/", free_port()),
        "http://nowhere.test/".to_owned(),
        plain.url("/loop"),
    ];
    trial.write("ca.pem", trusted.pem());
    write_map(&trial, "city.mmdb", json!({ "country": { "iso_code": "NZ" }, "city": { "names": { "en": "Nelson" } } }));
    write_map(
        &trial,
        "asn.mmdb",
        json!({ "autonomous_system_number": 64_500, "autonomous_system_organization": "Loop" }),
    );
    let changes = json!({ "http": { "ca_file": "ca.pem" }, "retry": { "max_retries": 0 }, "site": { "slow.test": { "http": { "timeout": "2s" } } } });
    configure(&trial, &sites, json!({ "resolvers": resolver, "geoip": ["city.mmdb", "asn.mmdb"] }), changes);
    trial.run();

    let all = "SELECT host, status, error, final_domain, title, certificate_trusted FROM site WHERE domain IS NOT NULL ORDER BY 1";
    let wanted = json!([
        ["alias.shop.test", 200, null, "shop.test", "The Shop", 1],
        ["dead.test", null, "connect", "dead.test", null, null],
        ["expired.test", null, "tls", "expired.test", null, 0],
        ["nowhere.test", null, "dns", "nowhere.test", null, null],
        ["own.test", null, "tls", "own.test", null, 0],
        ["plain.test", 403, "http", "plain.test", "Keep out", null],
        ["shop.test", 200, null, "shop.test", "The Shop", 1],
        ["slow.test", null, "timeout", "slow.test", null, null],
        ["wrong.test", null, "tls", "wrong.test", null, 0],
    ]);
    assert_eq!(rows(&trial, all), wanted);
    assert_eq!(
        rows(&trial, "SELECT error, redirect_count > 1 FROM site WHERE domain IS NULL"),
        json!([["redirect", 1]])
    );
    assert_eq!(rows(&trial, "SELECT part, count(*) FROM site_failure GROUP BY 1"), json!([["http", 8]]));
    let of = |site: &str, table: &str, columns: &str| {
        rows(&trial, &format!("SELECT {columns} FROM {table} WHERE _site = '{site}' ORDER BY 1"))
    };
    for (table, columns, wanted) in [
        (
            "site",
            "ip, country, city, asn, as_name, http_version",
            json!([["127.0.0.1", "NZ", "Nelson", 64_500, "Loop", "1.1"]]),
        ),
        ("site", "description, keywords, language, mobile", json!([["Pots", "[\"a\",\"b\"]", "en", 1]])),
        ("site", "spf, dmarc, hsts", json!([["v=spf1 -all", "v=DMARC1; p=reject", "max-age=9"]])),
        ("redirect", "step, status, location", json!([[1, 301, format!("https://www.shop.test:{}/", ports[1])]])),
        ("cookie", "name, secure, http_only, same_site, persistent", json!([["id", 1, 0, "Lax", 1]])),
        ("social_link", "network", json!([["instagram"]])),
        ("analytics_id", "id, service", json!([["1234567890", "meta_pixel"], ["G-AB12CD34EF", "google_analytics"]])),
        ("structured_data", "type", json!([["Store"]])),
        (
            "certificate",
            "version, cipher, key, issuer",
            json!([["1.2", "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256", "ECDSA P-384", "CN=Test CA"]]),
        ),
        ("certificate_name", "name", json!([["www.shop.test"]])),
        ("certificate_policy", "policy", json!([["2.23.140.1.2.1"]])),
        ("technology", "group_concat(name, ', ')", json!([["Google Workspace, MySQL, Nginx, PHP, WordPress"]])),
        ("finding", "finding", json!([["certificate_expires_soon"], ["missing_header"], ["missing_header"]])),
        (
            "(SELECT * FROM dns WHERE type NOT IN ('TXT', 'PTR'))",
            "type, value",
            json!([
                ["A", "127.0.0.1"],
                ["CAA", "0 issue \"ca.example\""],
                ["MX", "aspmx.l.google.com"],
                ["NS", "ns.test"]
            ]),
        ),
    ] {
        assert_eq!(of("shop.test", table, columns), wanted, "{table}");
    }
    assert_eq!(
        rows(&trial, "SELECT name, value FROM dns WHERE type = 'CNAME'"),
        json!([["alias.shop.test", "shop.test"]])
    );
    assert_eq!(of("plain.test", "technology", "name, version"), json!([["PHP", "8.3.1"]]));
    for (site, first) in
        [("expired.test", "certificate_expired"), ("own.test", "certificate_untrusted"), ("plain.test", "no_dmarc")]
    {
        assert_eq!(of(site, "finding", "finding")[0], json!([first]), "{site}");
    }
    assert_eq!(of("plain.test", "finding", "finding"), json!([["no_dmarc"], ["no_https"], ["no_spf"]]));
    assert_has(
        &of("wrong.test", "certificate", "problem, subject").to_string(),
        &["for another name", "CN=other.test"],
    );
    assert_eq!(trial.read("dns.log").matches("query[MX] shop.test ").count(), 1);
    assert!(!trial.engine("export job.toml", 0).stdout.contains("private-value"));

    // Only the site that has come back is different in a second run.
    gate.open();
    trial.run();
    let changes = json_lines(&trial.engine("changes job.toml --json", 0).stdout);
    assert!(!changes.is_empty() && changes.iter().all(|change| change["site"] == "slow.test"), "{changes:?}");

    let manual = fs::read_to_string(repository().join("docs/survey.md")).unwrap();
    let queries: Vec<&str> = manual
        .split("```sql\n")
        .skip(1)
        .flat_map(|block| block.split("```").next().unwrap().split_inclusive(";\n"))
        .collect();
    assert_eq!(queries.len(), 10);
    queries.iter().for_each(|sql| assert_ne!(rows(&trial, sql), json!([]), "{sql}"));
}

#[test]
fn a_look_up_that_fails_is_recorded_and_is_no_finding_and_no_removal() {
    let (trial, silent) = (Trial::empty(), UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap());
    let site = Site::of(&[("/", &[])]);
    let zone = "host-record=shop.test,127.0.0.1\ntxt-record=_dmarc.shop.test,v=DMARC1";
    let Some((_dns, resolver)) = dnsmasq(&trial, zone) else { return };
    let sites = [format!("http://shop.test:{}/", site.port)];
    configure(&trial, &sites, json!({ "resolvers": resolver }), json!({}));
    trial.run();
    let zone = format!(
        "host-record=shop.test,127.0.0.1\nserver=/_dmarc.shop.test/127.0.0.1#{}",
        silent.local_addr().unwrap().port()
    );
    let Some((_dns, resolver)) = dnsmasq(&trial, &zone) else { return };
    configure(&trial, &sites, json!({ "resolvers": resolver, "timeout": "4s" }), json!({}));
    trial.run();
    assert_eq!(
        rows(&trial, "SELECT _run, part, subject FROM site_failure"),
        json!([[2, "dns", "_dmarc.shop.test TXT"]])
    );
    assert_eq!(rows(&trial, "SELECT title, ip FROM site WHERE _run = 2"), json!([["/", "127.0.0.1"]]));
    assert_eq!(rows(&trial, "SELECT * FROM finding WHERE finding = 'no_dmarc'"), json!([]));
    assert!(!trial.engine("changes job.toml", 0).stdout.contains("removed"));
}

#[test]
fn a_site_that_the_guard_refuses_still_has_its_names_looked_up() {
    let trial = Trial::empty();
    let Some((_dns, resolver)) = dnsmasq(&trial, "host-record=inner.test,127.0.0.1") else { return };
    let site = Site::of(&[]);
    configure(&trial, &[format!("inner.test:{}", site.port)], json!({ "resolvers": resolver }), json!({}));
    trial.engine("run job.toml --set http.allow_private=false", 1);
    assert_eq!(rows(&trial, "SELECT error, ip, reverse_dns FROM site"), json!([["blocked", "127.0.0.1", "localhost"]]));
    assert_eq!(site.hit_count(), 0);
}

#[test]
fn kills_leave_one_row_for_each_site() {
    let trial = Trial::empty();
    let Some((_dns, resolver)) = dnsmasq(&trial, "address=/up.test/127.0.0.1") else { return };
    let site = Site::new(|hit| if hit.path == "/" { Reply::redirect("/home") } else { html("Home", &[]).into() });
    let name = |number| format!("s{number}.{}.test:{}", if number % 5 == 0 { "gone" } else { "up" }, site.port);
    configure(
        &trial,
        &(0..100).map(name).collect::<Vec<_>>(),
        json!({ "resolvers": resolver }),
        json!({ "rate": { "global": 600 } }),
    );
    // Each start asks for every robots.txt again, so the goal is more than those.
    while site.hit_count() == 0 || trial.status("state") != json!(["finished"]) {
        let (mut process, goal) = (trial.start(), site.hit_count() + 120);
        wait_until("the survey moves on", || site.hit_count() >= goal || process.has_ended());
    }
    let counts = "SELECT coalesce(error, title), count(*), count(DISTINCT host) FROM site GROUP BY 1";
    assert_eq!(rows(&trial, counts), json!([["Home", 80, 80], ["dns", 20, 20]]));
}

#[test]
fn a_secret_is_never_sent_over_http_for_want_of_https() {
    let site = Site::of(&[("/", &[])]);
    let changes = json!({ "survey": {}, "plugin": [], "http": { "headers": { "X-Key": "k" } } });
    let trial = Trial::new(&format!("{}:{}", site.host, site.port), changes);
    trial.engine("run job.toml", 1);
    assert_eq!((site.hit_count(), &trial.records()[0]["error"]), (0, &Value::from("tls")));
}

#[test]
fn the_example_surveys_the_demo_site_and_each_part_can_be_off() {
    let trial = Trial::empty();
    fs::copy(repository().join("configs/survey.toml"), trial.path("job.toml")).unwrap();
    trial.run();
    assert_eq!(trial.sqlite("survey.db", "SELECT status, title FROM site"), [json!([200, "Demo Shop"])]);
    let off =
        ["http", "page", "technologies", "dns", "tls", "findings"].map(|part| format!(" --set survey.{part}=false"));
    trial.engine(&format!("run job.toml{}", off.concat()), 0);
    assert_eq!(trial.status("records"), json!([1]));
    assert_has(&trial.engine("check job.toml --set survey.geoip=job.toml", 2).stderr, &["as a MaxMind database"]);
}
