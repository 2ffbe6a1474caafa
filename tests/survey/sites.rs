//! Tests that survey healthy, dead, slow and misconfigured sites.

use std::fs;
use std::net::{Ipv4Addr, UdpSocket};
use std::time::{Duration, SystemTime};

use maxminddb_writer::paths::IpAddrWithMask;
use rcgen::{CustomExtension, KeyPair};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::tables::{assert_only_declared_columns, manual_queries};
use super::{DnsServer, configure_survey, rows};
use crate::harness::tls::{self, Authority, Identity};
use crate::harness::{
    Daemon, Gate, Reply, Site, Workspace, assert_contains_all, free_port, html, json_lines, repository, tools,
    wait_until,
};

/// The DNS records of the surveyed sites. The last line is an NS record for `ns.test`, in wire format.
const ZONE: &str =
    "host-record=shop.test,www.shop.test,expired.test,wrong.test,own.test,plain.test,dead.test,slow.test,127.0.0.1
cname=alias.shop.test,shop.test
mx-host=shop.test,aspmx.l.google.com,5
txt-record=shop.test,\"v=spf1 \",\"-all\"
txt-record=_dmarc.shop.test,v=DMARC1; p=reject
caa-record=shop.test,0,issue,ca.example
dns-rr=shop.test,2,026e73047465737400";

/// The front page of `shop.test`, the healthy site.
const FRONT_PAGE: &str = concat!(
    r#"<html lang=en><title>The Shop</title><meta name=description content="Pots"><meta name=keywords content="a, b">"#,
    "\n",
    r#"<meta name=viewport content="width=device-width"><meta name=generator content="WordPress 6.5">"#,
    "<link rel=canonical href=/>\n",
    r#"<script>gtag('config', 'G-AB12CD34EF'); fbq('init', "1234567890")</script>"#,
    r#"<script type=application/ld+json>{"@type": "Store"}</script>"#,
    "\n",
    "<a href=https://www.instagram.com/shop></a><a href=https://twitter.com/intent/tweet></a><a href=/other></a>",
);

/// How long the certificate of `shop.test` has left. It is short enough to be a finding.
const CERTIFICATE_TIME_LEFT: Duration = Duration::from_secs(10 * 86_400);

/// The object identifier of the X.509 extension that lists a certificate's policies.
const CERTIFICATE_POLICIES_OID: [u64; 4] = [2, 5, 29, 32];

/// A policy list in DER that holds only 2.23.140.1.2.1, which means "domain validated".
const DOMAIN_VALIDATED: [u8; 12] = [0x30, 0x0a, 0x30, 0x08, 0x06, 0x06, 0x67, 0x81, 0x0c, 0x01, 0x02, 0x01];

/// Returns the certificate of `www.shop.test` and its key, in PEM format.
fn shop_certificate(authority: &Authority) -> String {
    let mut parameters = tls::parameters("www.shop.test", false);
    parameters.not_after = (SystemTime::now() + CERTIFICATE_TIME_LEFT).into();
    let policies = CustomExtension::from_oid_content(&CERTIFICATE_POLICIES_OID, DOMAIN_VALIDATED.to_vec());
    parameters.custom_extensions.push(policies);

    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let certificate = parameters.signed_by(&key, authority).unwrap();
    certificate.pem() + &key.serialize_pem()
}

/// Starts nginx as `shop.test`, which redirects from `http_port` to `www.shop.test` on `https_port`.
///
/// Returns `None` if nginx is not available, in which case the test is skipped.
fn start_nginx(workspace: &Workspace, authority: &Authority, http_port: u16, https_port: u16) -> Option<Daemon> {
    workspace.write("site.pem", shop_certificate(authority));
    workspace.write("index.html", FRONT_PAGE);

    // The temporary paths are set because the default ones may not be writable.
    let settings = format!(
        r#"daemon off;
        master_process off;
        pid nginx.pid;
        error_log stderr;
        events {{}}
        http {{
            access_log off;
            client_body_temp_path tmp;
            proxy_temp_path tmp;
            fastcgi_temp_path tmp;
            uwsgi_temp_path tmp;
            scgi_temp_path tmp;
            server {{
                listen 127.0.0.1:{http_port};
                return 301 https://www.shop.test:{https_port}$uri;
            }}
            server {{
                listen 127.0.0.1:{https_port} ssl;
                ssl_certificate site.pem;
                ssl_certificate_key site.pem;
                ssl_protocols TLSv1.2;
                root .;
                ssl_ciphers ECDHE-ECDSA-AES128-GCM-SHA256;
                add_header Set-Cookie 'id=private-value; Secure; SameSite=Lax; Max-Age=9';
                add_header Content-Security-Policy "frame-ancestors 'none'";
                add_header Strict-Transport-Security max-age=9;
            }}
        }}"#
    );
    workspace.write("nginx.conf", settings);

    let tools = tools("nginx")?;
    Some(Daemon::start(workspace, &tools, "nginx -p . -c nginx.conf -e stderr", https_port))
}

/// Starts an HTTPS server that presents `identity`, and returns its URL under the name `host`.
fn start_https_site(runtime: &Runtime, host: &str, identity: Identity) -> String {
    tls::serve(runtime, tls::server(identity)).replace("shop.localhost", host)
}

/// Starts a site with no HTTPS. `/slow` waits at `gate`, `/loop` redirects to itself, and other paths give a 403.
fn start_http_site(gate: Gate) -> Site {
    Site::new(move |request| match request.path.as_str() {
        "/slow" => {
            gate.wait();
            Reply::status(200)
        }
        "/loop" => Reply::redirect("/loop"),
        _ => Reply::new(403, "text/html", html("Keep out", &[])).header("X-Powered-By", "PHP/8.3.1"),
    })
}

/// Writes a MaxMind database in which every loopback address has `entry`.
fn write_geoip_database(workspace: &Workspace, name: &str, entry: Value) {
    let mut database = maxminddb_writer::Database::default();
    database.metadata.binary_format_major_version = 2;
    let stored_entry = database.insert_value(entry).unwrap();
    database.insert_node("127.0.0.0/8".parse::<IpAddrWithMask>().unwrap(), stored_entry);
    database.write_to(fs::File::create(workspace.path(name)).unwrap()).unwrap();
}

/// Returns these columns of the rows that `table` has for `site`, ordered by the first column.
#[track_caller]
fn site_rows(workspace: &Workspace, site: &str, table: &str, columns: &str) -> Value {
    rows(workspace, &format!("SELECT {columns} FROM {table} WHERE _site = '{site}' ORDER BY 1"))
}

#[test]
fn each_kind_of_site_gets_the_right_rows() {
    let workspace = Workspace::empty();
    let runtime = Runtime::new().unwrap();
    let trusted_ca = tls::authority("Test CA");
    let http_port = free_port();
    let https_port = free_port();
    let Some(dns) = DnsServer::start(&workspace, ZONE) else { return };
    let Some(_nginx) = start_nginx(&workspace, &trusted_ca, http_port, https_port) else { return };
    let gate = Gate::default();
    let http_site = start_http_site(gate.clone());
    let sites = [
        format!("http://shop.test:{http_port}/"),
        format!("http://alias.shop.test:{http_port}/"),
        start_https_site(&runtime, "expired.test", tls::issue(&trusted_ca, "expired.test", (2001, 2002))),
        start_https_site(&runtime, "wrong.test", tls::issue(&trusted_ca, "other.test", (2020, 2099))),
        start_https_site(&runtime, "own.test", tls::self_signed_identity(&tls::authority("own.test"))),
        format!("plain.test:{}", http_site.port),
        format!("http://slow.test:{}/slow", http_site.port),
        format!("http://dead.test:{}/", free_port()),
        "http://nowhere.test/".to_owned(),
        http_site.url("/loop"),
    ];

    workspace.write("ca.pem", trusted_ca.pem());
    let city = json!({ "country": { "iso_code": "NZ" }, "city": { "names": { "en": "Nelson" } } });
    write_geoip_database(&workspace, "city.mmdb", city);
    let network = json!({ "autonomous_system_number": 64_500, "autonomous_system_organization": "Loop" });
    write_geoip_database(&workspace, "asn.mmdb", network);
    let survey = json!({ "resolvers": dns.address, "geoip": ["city.mmdb", "asn.mmdb"] });
    let overrides = json!({
        "http": { "ca_file": "ca.pem" },
        "retry": { "max_retries": 0 },
        "site": { "slow.test": { "http": { "timeout": "2s" } } },
    });
    configure_survey(&workspace, &sites, survey, overrides);

    workspace.run();

    assert_outcome_of_each_site(&workspace);
    assert_details_of_healthy_site(&workspace, https_port);
    assert_details_of_faulty_sites(&workspace);
    // Two of the sites are under shop.test, whose records are looked up only once.
    assert_eq!(workspace.read("dns.log").matches("query[MX] shop.test ").count(), 1);
    // A cookie's value is not stored.
    assert!(!workspace.run_command("export job.toml", 0).stdout.contains("private-value"));

    // In a second run, only the site that has come back is different.
    gate.open();
    workspace.run();
    let changes = json_lines(&workspace.run_command("changes job.toml --json", 0).stdout);
    assert!(!changes.is_empty(), "{changes:?}");
    assert!(changes.iter().all(|change| change["site"] == "slow.test"), "{changes:?}");

    for sql in manual_queries() {
        assert_ne!(rows(&workspace, &sql), json!([]), "{sql}");
    }
    assert_only_declared_columns(&workspace);
}

/// Asserts that each site has one row, with its status or the cause of its failure.
fn assert_outcome_of_each_site(workspace: &Workspace) {
    let sql = "SELECT host, status, error, final_domain, title, certificate_trusted \
               FROM site WHERE domain IS NOT NULL ORDER BY 1";
    let expected = json!([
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
    assert_eq!(rows(workspace, sql), expected);

    // The site that redirects in a loop is under `localhost`, so it has no domain.
    let looping_site = rows(workspace, "SELECT error, redirect_count > 1 FROM site WHERE domain IS NULL");
    assert_eq!(looping_site, json!([["redirect", 1]]));
    assert_eq!(rows(workspace, "SELECT part, count(*) FROM site_failure GROUP BY 1"), json!([["http", 8]]));
}

/// Asserts what each table holds for `shop.test` and its alias.
fn assert_details_of_healthy_site(workspace: &Workspace, https_port: u16) {
    // Each case is a table, some of its columns, and the expected rows.
    let cases = [
        (
            "site",
            "ip, country, city, asn, as_name, http_version",
            json!([["127.0.0.1", "NZ", "Nelson", 64_500, "Loop", "1.1"]]),
        ),
        ("site", "description, keywords, language, mobile", json!([["Pots", "[\"a\",\"b\"]", "en", 1]])),
        ("site", "spf, dmarc, hsts", json!([["v=spf1 -all", "v=DMARC1; p=reject", "max-age=9"]])),
        ("redirect", "step, status, location", json!([[1, 301, format!("https://www.shop.test:{https_port}/")]])),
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
    ];
    for (table, columns, expected) in cases {
        assert_eq!(site_rows(workspace, "shop.test", table, columns), expected, "{table}");
    }

    let aliases = rows(workspace, "SELECT name, value FROM dns WHERE type = 'CNAME'");
    assert_eq!(aliases, json!([["alias.shop.test", "shop.test"]]));
}

/// Asserts that a site with an error status or a bad certificate is still described.
fn assert_details_of_faulty_sites(workspace: &Workspace) {
    assert_eq!(site_rows(workspace, "plain.test", "technology", "name, version"), json!([["PHP", "8.3.1"]]));

    let findings = |site| site_rows(workspace, site, "finding", "finding");
    assert_eq!(findings("expired.test")[0], json!(["certificate_expired"]));
    assert_eq!(findings("own.test")[0], json!(["certificate_untrusted"]));
    assert_eq!(findings("plain.test")[0], json!(["no_dmarc"]));
    assert_eq!(findings("plain.test"), json!([["no_dmarc"], ["no_https"], ["no_spf"]]));

    let certificate = site_rows(workspace, "wrong.test", "certificate", "problem, subject").to_string();
    assert_contains_all(&certificate, &["for another name", "CN=other.test"]);
}

#[test]
fn a_failed_look_up_is_recorded_but_is_neither_a_finding_nor_a_removal() {
    let workspace = Workspace::empty();
    let silent_socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let site = Site::from_pages(&[("/", &[])]);
    let sites = [format!("http://shop.test:{}/", site.port)];

    // In the first run the site has a DMARC record.
    let zone = "host-record=shop.test,127.0.0.1\ntxt-record=_dmarc.shop.test,v=DMARC1";
    let Some(healthy_dns) = DnsServer::start(&workspace, zone) else { return };
    configure_survey(&workspace, &sites, json!({ "resolvers": healthy_dns.address }), json!({}));
    workspace.run();

    // In the second, the query for that record is forwarded to a socket that never answers.
    let silent_port = silent_socket.local_addr().unwrap().port();
    let zone = format!("host-record=shop.test,127.0.0.1\nserver=/_dmarc.shop.test/127.0.0.1#{silent_port}");
    let Some(failing_dns) = DnsServer::start(&workspace, &zone) else { return };
    configure_survey(&workspace, &sites, json!({ "resolvers": failing_dns.address, "timeout": "4s" }), json!({}));
    workspace.run();

    let failures = rows(&workspace, "SELECT _run, part, subject FROM site_failure");
    assert_eq!(failures, json!([[2, "dns", "_dmarc.shop.test TXT"]]));
    assert_eq!(rows(&workspace, "SELECT title, ip FROM site WHERE _run = 2"), json!([["/", "127.0.0.1"]]));
    assert_eq!(rows(&workspace, "SELECT * FROM finding WHERE finding = 'no_dmarc'"), json!([]));
    assert!(!workspace.run_command("changes job.toml", 0).stdout.contains("removed"));
}

#[test]
fn a_site_at_a_blocked_private_address_still_has_its_names_looked_up() {
    let workspace = Workspace::empty();
    let Some(dns) = DnsServer::start(&workspace, "host-record=inner.test,127.0.0.1") else { return };
    let site = Site::from_pages(&[]);
    configure_survey(
        &workspace,
        &[format!("inner.test:{}", site.port)],
        json!({ "resolvers": dns.address }),
        json!({}),
    );

    workspace.run_command("run job.toml --set http.allow_private=false", 1);

    assert_eq!(
        rows(&workspace, "SELECT error, ip, reverse_dns FROM site"),
        json!([["blocked", "127.0.0.1", "localhost"]])
    );
    assert_eq!(site.request_count(), 0);
}

#[test]
fn kills_leave_one_row_for_each_site() {
    let workspace = Workspace::empty();
    let Some(dns) = DnsServer::start(&workspace, "address=/up.test/127.0.0.1") else { return };
    let site =
        Site::new(|request| if request.path == "/" { Reply::redirect("/home") } else { html("Home", &[]).into() });
    let mut sites = Vec::new();
    for number in 0..100 {
        // Every fifth name does not resolve.
        let domain = if number % 5 == 0 { "gone" } else { "up" };
        sites.push(format!("s{number}.{domain}.test:{}", site.port));
    }
    configure_survey(&workspace, &sites, json!({ "resolvers": dns.address }), json!({ "rate": { "global": 600 } }));

    // `engine status` fails until there is a run, so the first round does not call it.
    while site.request_count() == 0 || workspace.status("state") != json!(["finished"]) {
        let mut process = workspace.start();
        // Each start asks for every robots.txt again, so it takes more requests than those to make progress.
        let target_requests = site.request_count() + 120;
        wait_until("the survey makes progress", || site.request_count() >= target_requests || process.has_ended());
        // Dropping the process kills it.
        drop(process);
    }

    let sql = "SELECT coalesce(error, title), count(*), count(DISTINCT host) FROM site GROUP BY 1";
    assert_eq!(rows(&workspace, sql), json!([["Home", 80, 80], ["dns", 20, 20]]));
}

#[test]
fn a_survey_with_a_secret_header_does_not_fall_back_to_http() {
    let site = Site::from_pages(&[("/", &[])]);
    let overrides = json!({ "survey": {}, "plugin": [], "http": { "headers": { "X-Key": "k" } } });
    // The seed has no scheme, so the engine tries HTTPS, which the site does not speak.
    let workspace = Workspace::new(&format!("{}:{}", site.host, site.port), overrides);

    workspace.run_command("run job.toml", 1);

    assert_eq!(site.request_count(), 0);
    assert_eq!(workspace.records()[0]["error"], "tls");
}

#[test]
fn the_example_surveys_the_demo_site_and_each_part_can_be_turned_off() {
    let workspace = Workspace::empty();
    fs::copy(repository().join("configs/survey.toml"), workspace.path("job.toml")).unwrap();

    workspace.run();
    assert_eq!(workspace.sqlite("survey.db", "SELECT status, title FROM site"), [json!([200, "Demo Shop"])]);

    let mut arguments = "run job.toml".to_owned();
    for part in ["http", "page", "technologies", "dns", "tls", "findings"] {
        arguments += &format!(" --set survey.{part}=false");
    }
    workspace.run_command(&arguments, 0);
    assert_eq!(workspace.status("records"), json!([1]));

    let stderr = workspace.run_command("check job.toml --set survey.geoip=job.toml", 2).stderr;
    assert_contains_all(&stderr, &["as a MaxMind database"]);
}
