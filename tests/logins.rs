//! Tests `[[login]]`: forms, Basic and Bearer credentials, and cookies.txt.

use std::sync::Mutex;

use encoding_rs::Encoding;
use serde_json::{Value, json};

use crate::harness::{ReceivedRequest, Reply, Site, Workspace, assert_contains_all, html, numbered_tree, numbers};

/// A page with a search form, a registration form and the login form, among which the engine must choose.
const LOGIN_PAGE: &str = "<title>Log in</title><form action=/search><input name=q></form>\
    <form method=post action=/join><input name=user><input name=pass type=password>\
    <input name=again type=password><input name=a><input name=b></form>\
    <form method=post action=/session><input type=hidden name=csrf value='a&amp;b'>\
    <input name=user><input name=pass type=password>\
    <input type=checkbox name=spam><button name=go value=1>Go</button></form>";

/// The shell line that gives the engine the password that [`members_area`] accepts.
const EXPORT_PASSWORD: &str = "export PASS='päss word'";

/// The number of pages after which a session of [`members_area`] expires.
const PAGES_PER_SESSION: u32 = 12;

/// The latest session of [`members_area`]. Earlier ones are invalid.
#[derive(Default)]
struct Session {
    id: u32,
    pages_served: u32,
}

impl Session {
    /// Returns whether the request carries this session's cookie and the session has not expired.
    fn accepts(&self, request: &ReceivedRequest) -> bool {
        let cookie = format!("id={}", self.id);
        request.header("cookie") == Some(&cookie) && self.pages_served < PAGES_PER_SESSION
    }
}

fn login_page() -> Reply {
    LOGIN_PAGE.to_owned().into()
}

/// Starts a site with 30 pages behind a login form. A request without a valid session gets `logged_out_reply`.
fn members_area(logged_out_reply: fn() -> Reply) -> Site {
    let session = Mutex::new(Session::default());
    Site::new(move |request| {
        let mut session = session.lock().unwrap();
        match request.path.as_str() {
            "/robots.txt" => Reply::status(404),
            path if path.starts_with("/login") => login_page(),
            "/session" if request.body == "csrf=a%26b&user=me&pass=p%C3%A4ss+word&go=1" => {
                session.id += 1;
                session.pages_served = 0;
                Reply::redirect("/account").header("Set-Cookie", format!("id={}", session.id))
            }
            "/session" => login_page(),
            _ if !session.accepts(request) => logged_out_reply(),
            "/account" => "<a class=out href=/logout></a>".to_owned().into(),
            // This page asks for a login even in a valid session.
            "/admin" => Reply::redirect("/login?next=/admin"),
            _ => {
                session.pages_served += 1;
                let mut page = numbered_tree(request, 30);
                // The engine must follow none of these links.
                page.body.extend(b"<a href=/logout></a><a href='/?action=sign-out'></a><a href=/login></a>");
                page
            }
        }
    })
}

/// Returns a workspace that logs in at the site's `/login` with the password in `$PASS`, and crawls from `seed_path`.
/// `login` holds any further keys of the `[[login]]` table.
fn workspace_with_form_login(site: &Site, seed_path: &str, mut login: Value) -> Workspace {
    login["url"] = site.url("/login").into();
    login["fields"] = json!({ "user": "me", "pass": "${PASS}" });
    Workspace::new(&site.url(seed_path), json!({ "login": [login], "crawl": { "archive": true } }))
}

/// Counts the site's requests whose path contains `part`.
fn count_requests(site: &Site, part: &str) -> usize {
    site.fetched().iter().filter(|path| path.contains(part)).count()
}

#[test]
fn the_engine_logs_in_again_when_a_session_expires_and_never_logs_out_or_extracts_a_login_page() {
    for logged_out_reply in [|| Reply::redirect("/login?next=1"), || Reply::status(401), login_page] {
        let site = members_area(logged_out_reply);
        let workspace = workspace_with_form_login(&site, "/", json!({ "success": "a.out" }));

        let stderr = workspace.start_with_setup(EXPORT_PASSWORD, "run job.toml").expect(0).stderr;

        assert_eq!(workspace.titles(), numbers(30));
        // Thirty pages take three sessions.
        assert_eq!(count_requests(&site, "/session"), 3);
        assert_eq!(count_requests(&site, "/login"), 3);
        assert_eq!(count_requests(&site, "out"), 0);

        // This is the end of the password, as the form encodes it.
        let secret = "ss+word";
        assert!(!stderr.contains(secret));
        assert!(!workspace.state_as_text().contains(secret));
        assert!(!workspace.shell("zcat .engine/job/runs/1/archive/*").contains(secret));
    }
}

#[test]
fn a_page_that_always_asks_for_a_login_fails_after_one_more() {
    let site = members_area(|| Reply::status(401));
    let workspace = workspace_with_form_login(&site, "/admin", json!({}));

    let stderr = workspace.start_with_setup(EXPORT_PASSWORD, "run job.toml").expect(1).stderr;

    assert_contains_all(&stderr, &["even in a new session"]);
    assert_eq!(count_requests(&site, "/session"), 2);
}

#[test]
fn wrong_credentials_stop_the_run_and_are_sent_once() {
    for login in [json!({}), json!({ "success": "a.out" })] {
        let site = members_area(|| Reply::status(401));
        let workspace = workspace_with_form_login(&site, "/", login);

        // Even `--every`, which carries on after other failures, must not send them again.
        let stderr = workspace.start_with_setup("export PASS=wrong-word", "run job.toml --every 10ms").expect(1).stderr;
        assert_contains_all(&stderr, &["cannot log in at", "shows the form again; are the credentials right?"]);
        assert_eq!(count_requests(&site, "/session"), 1);
        assert!(!stderr.contains("wrong-word"));

        // The right password resumes the same run.
        workspace.start_with_setup(EXPORT_PASSWORD, "run job.toml").expect(0);
        assert_eq!(workspace.status("run records"), json!([1, 30]));
    }
}

#[test]
fn a_wrong_field_a_wrong_success_selector_and_a_missing_login_each_have_their_own_message() {
    let site = members_area(|| Reply::redirect("/login?next=1"));
    let workspace = workspace_with_form_login(&site, "/", json!({}));

    for (setting, reason) in [
        ("login.0.fields={user='me',passwd='x'}", "the form has no field `passwd`, only csrf, user, pass"),
        ("login.0.success=a.in", "/account has no `a.in`"),
    ] {
        let stderr =
            workspace.start_with_setup(EXPORT_PASSWORD, &format!("run job.toml --set {setting}")).expect(1).stderr;
        assert_contains_all(&stderr, &[reason]);
    }

    let without_login = Workspace::new(&site.url("/"), json!({ "plugin": [{ "path": "builtin:product" }] }));
    assert_contains_all(&without_login.run().stderr, &["/login. To get past that, add a [[login]] table"]);
}

#[test]
fn credentials_are_not_posted_to_another_site() {
    let other_site = Site::from_pages(&[]);
    let form = format!("<form action={}><input name=user><input name=pass type=password></form>", other_site.url("/"));
    let site = Site::new(move |_| form.clone().into());
    let workspace = workspace_with_form_login(&site, "/", json!({}));

    let stderr = workspace.start_with_setup("export PASS=x", "run job.toml").expect(1).stderr;

    assert_contains_all(&stderr, &["would send the credentials to"]);
    assert_eq!(other_site.request_count(), 0);
}

/// Returns a login page in `charset`. `attributes` and `controls` are added to its form.
fn encoded_login_page(charset: &str, attributes: &str, controls: &str) -> Reply {
    let page = format!("<form action=/session?old {attributes}>{controls}<input name=pass type=password></form>");
    let body: Vec<u8> = match charset {
        "utf-16le" => page.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => Encoding::for_label(charset.as_bytes()).unwrap().encode(&page).0.into_owned(),
    };
    Reply::new(200, &format!("text/html; charset={charset}"), body)
}

/// Returns a workspace that logs in at the site's `/login` with `password` in the field `pass`.
fn workspace_with_password(site: &Site, password: &str) -> Workspace {
    let login = json!({ "url": site.url("/login"), "fields": { "pass": password } });
    Workspace::new(&site.url("/"), json!({ "login": [login] }))
}

#[test]
fn a_form_is_sent_in_the_encoding_and_with_the_method_that_a_browser_would_use() {
    const CHARSET_FIELD: &str = "<input type=hidden name=_Charset_ value=x>";
    for (charset, attributes, controls, password, expected) in [
        ("windows-1252", "method=post", "", "grüße", "POST /session?old pass=gr%FC%DFe"),
        ("windows-1252", "", "<input type=hidden name=é value=è>", "a b", "POST /session?old %E9=%E8&pass=a+b"),
        ("windows-1252", "", "", "€Ж", "POST /session?old pass=%80%26%231046%3B"),
        ("shift_jis", "", CHARSET_FIELD, "あ", "POST /session?old _Charset_=Shift_JIS&pass=%82%A0"),
        ("utf-16le", "", CHARSET_FIELD, "ü", "POST /session?old _Charset_=UTF-8&pass=%C3%BC"),
        ("utf-8", "", "<input name=_charset_ value=x>", "ü", "POST /session?old _charset_=x&pass=%C3%BC"),
        ("utf-8", "accept-charset='unknown latin1 utf-8'", "", "ü", "POST /session?old pass=%FC"),
        ("windows-1252", "accept-charset=utf-8,latin1", "", "ü", "POST /session?old pass=%C3%BC"),
        ("windows-1252", "accept-charset=unknown", "", "ü", "POST /session?old pass=%C3%BC"),
        ("windows-1252", "accept-charset=utf-16", "", "ü", "POST /session?old pass=%C3%BC"),
        ("utf-8", "", "<textarea name=t>a\nb</textarea>", "x", "POST /session?old t=a%0D%0Ab&pass=x"),
        ("windows-1252", "method=GET", "", "grüße", "GET /session?pass=gr%FC%DFe "),
    ] {
        let site = Site::new(move |request| match request.path.as_str() {
            "/login" => encoded_login_page(charset, attributes, controls),
            _ => html("in", &[]).into(),
        });

        workspace_with_password(&site, password).run();

        let sent = site.requests().into_iter().find(|request| request.path.starts_with("/session")).unwrap();
        assert_eq!(format!("{} {} {}", sent.method, sent.path, sent.body), expected, "{charset} {attributes}");
    }
}

#[test]
fn a_form_with_no_method_is_sent_in_the_url_if_it_cannot_be_posted_and_that_url_is_never_shown() {
    let site = Site::new(|request| match request.method.as_str() {
        "POST" => Reply::status(405),
        _ => encoded_login_page("windows-1252", "", ""),
    });
    let workspace = workspace_with_password(&site, "hunter2Ж");

    let stderr = workspace.run_command("run job.toml", 1).stderr;

    assert_eq!(site.fetched(), ["/login", "/session?old", "/session?pass=hunter2%26%231046%3B"]);
    assert_contains_all(&stderr, &["the form is sent in windows-1252, which lacks a character of `pass`"]);
    assert!(!stderr.contains("hunter2"));
    assert!(!workspace.state_as_text().contains("hunter2"));
}

#[test]
fn a_login_form_in_utf_16_shows_that_the_session_has_expired() {
    let site = Site::new(|request| match (request.path.as_str(), request.earlier_requests) {
        ("/login", _) | ("/", 0) => encoded_login_page("utf-16le", "", ""),
        _ => html("in", &[]).into(),
    });
    let workspace = workspace_with_password(&site, "x");

    workspace.run();

    assert_eq!(workspace.titles(), ["in"]);
    assert_eq!(count_requests(&site, "/session"), 2);
}

/// Answers with a page whose title is the request's `Authorization` header, but refuses the token `old`.
fn echo_authorization(request: &ReceivedRequest) -> Reply {
    match request.header("authorization") {
        Some("Bearer old") => Reply::status(401),
        authorization => html(authorization.unwrap_or("none"), &[]).into(),
    }
}

#[test]
fn basic_and_bearer_credentials_go_only_to_their_hosts() {
    let basic_site = Site::new(echo_authorization);
    let bearer_site = Site::new(echo_authorization);
    let public_site = Site::new(echo_authorization);
    let config = json!({
        "login": [
            { "host": basic_site.host, "user": "me", "password": "pw" },
            { "host": bearer_site.host, "bearer": "t0" },
        ],
        "crawl": { "seeds": [basic_site.url("/"), bearer_site.url("/"), public_site.url("/")] },
    });
    let workspace = Workspace::new("", config);

    workspace.run();
    assert_eq!(workspace.titles(), ["Basic bWU6cHc=", "Bearer t0", "none"]);

    let refused =
        workspace.run_command(&format!("run job.toml --set login.1.bearer=old --seed {}", bearer_site.url("/")), 1);
    assert_contains_all(&refused.stderr, &["refuses the credentials"]);

    let form_and_token = workspace.run_command("check job.toml --set login.1.url=shop.example", 2);
    assert_contains_all(&form_and_token.stderr, &["of two kinds"]);
}

#[test]
fn cookies_are_imported_as_browsers_and_editors_save_them() {
    let site = Site::new(|request| html(request.header("cookie").unwrap_or("none"), &["/logout"]).into());
    let workspace = Workspace::new(&site.url("/"), json!({ "login": [{ "cookies_file": "cookies.txt" }] }));
    // Only `a` and `b` apply. The others have expired, or are for another path or host.
    let cookies = format!(
        "# Netscape HTTP Cookie File\n\
         \n\
         #HttpOnly_{0}\tFALSE\t/\tFALSE\t0\ta\t1\n\
         .{0}\tTRUE\t/\tFALSE\t99999999999\tb\t2\n\
         {0}\tFALSE\t/\tFALSE\t5\texpired\t3\n\
         {0}\tFALSE\t/else\tFALSE\t0\tc\t4\n\
         other.example\tTRUE\t/\tFALSE\t0\td\t5",
        site.host
    );
    let with_bom_and_crlf = format!("\u{feff}{}\r\n", cookies.replace('\n', " \r\n"));
    let with_spaces_and_cr = cookies.replace('\t', "    ").replace('\n', "\r");

    for text in [&cookies, &with_bom_and_crlf, &with_spaces_and_cr] {
        workspace.write("cookies.txt", text);
        workspace.run();
        assert_eq!(workspace.titles(), ["a=1; b=2"]);
    }

    // A malformed line may hold a secret, so only its number is reported.
    workspace.write("cookies.txt", cookies + "\nsecret=value");
    let stderr = workspace.run_command("run job.toml", 2).stderr;
    assert_contains_all(&stderr, &["line 8 of cookies.txt"]);
    assert!(!stderr.contains("secret"), "{stderr}");
}

#[test]
fn a_token_is_not_sent_over_http_to_a_host_that_the_config_knows_only_as_https() {
    let api = Site::from_pages(&[("/", &[])]);
    let http_link = api.url("/");
    let site = Site::new(move |_| html("front", &[&http_link]).into());
    let logins = json!([{ "host": format!("https://{}", api.host), "bearer": "t0" }]);
    let workspace = Workspace::new(&site.url("/"), json!({ "login": logins, "crawl": { "allowed_domains": "*" } }));

    workspace.run();

    // The two requests are for robots.txt and for the page.
    let requests = api.requests();
    let authorizations: Vec<_> = requests.iter().map(|request| request.header("authorization")).collect();
    assert_eq!(authorizations, [None, None]);
}

#[test]
fn one_page_that_refuses_a_good_token_does_not_stop_a_retry() {
    let site = Site::new(|request| match request.path.as_str() {
        "/forbidden" => Reply::status(401),
        _ => html("front", &["/forbidden"]).into(),
    });
    let workspace = Workspace::new(&site.url("/"), json!({ "login": [{ "host": site.host, "bearer": "t0" }] }));
    workspace.run();

    // The retry's only response is a 401, which must not be taken to mean that the token is wrong.
    workspace.run_command("run job.toml --retry-failed", 0);

    assert_eq!(count_requests(&site, "/forbidden"), 2);
    assert_eq!(workspace.status("state failed"), json!(["finished", 1]));
}

#[test]
fn a_login_that_ends_in_a_redirect_loop_is_sent_once() {
    let site = Site::new(|request| match request.path.as_str() {
        "/login" => login_page(),
        "/robots.txt" => Reply::status(404),
        _ => Reply::redirect("/loop"),
    });
    let workspace = workspace_with_form_login(&site, "/", json!({}));
    // Each of the two seeds needs the login.
    let command = format!("run job.toml --seed {} --seed {}", site.url("/a"), site.url("/b"));

    let stderr = workspace.start_with_setup("export PASS=x", &command).expect(1).stderr;

    assert_contains_all(&stderr, &["redirects too often"]);
    assert_eq!(count_requests(&site, "/session"), 1, "{stderr}");
}

#[test]
fn a_mistake_in_a_login_does_not_show_its_secret() {
    let workspace = Workspace::empty();
    for keys in ["user = 'me'\npasword = 'hunter2'", "bearer = 'hunter2'\nuser = 'me'", "feilds = { p = 'hunter2' }"] {
        workspace.write("job.toml", format!("crawl.seeds = 'a.example'\n[[login]]\nhost = 'a.example'\n{keys}"));

        let stderr = workspace.run_command("check job.toml", 2).stderr;

        assert!(!stderr.contains("hunter2"), "{keys}");
    }
}
