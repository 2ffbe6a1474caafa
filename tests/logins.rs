//! `[[login]]`: forms, Basic and Bearer credentials, and cookies.txt.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::harness::{Reply, Site, Trial, assert_has, html, numbered_tree, numbers};

const FORM: &str = "<title>Log in</title><form action=/search><input name=q></form>\
    <form method=post action=/join><input name=user><input name=pass type=password><input name=again type=password><input name=a><input name=b></form>\
    <form method=post action=/session><input type=hidden name=csrf value='a&amp;b'><input name=user><input name=pass type=password>\
    <input type=checkbox name=spam><button name=go value=1>Go</button></form>";

/// 30 pages, in sessions that last for 12 requests. `when_out` is what a page then answers.
fn members_area(when_out: fn() -> Reply) -> Site {
    let session = Mutex::new((0, 0));
    Site::new(move |hit| {
        let (number, uses) = &mut *session.lock().unwrap();
        match &*hit.path {
            "/robots.txt" => Reply::status(404),
            path if path.starts_with("/login") => FORM.to_owned().into(),
            "/session" if hit.body == "csrf=a%26b&go=1&user=me&pass=p%C3%A4ss+word" => {
                (*number, *uses) = (*number + 1, 0);
                Reply::redirect("/account").header("Set-Cookie", format!("id={number}"))
            }
            "/session" => FORM.to_owned().into(),
            _ if hit.header("cookie") != Some(&format!("id={number}")) || *uses >= 12 => when_out(),
            "/account" => "<a class=out href=/logout></a>".to_owned().into(),
            "/admin" => Reply::redirect("/login?next=/admin"),
            _ => {
                *uses += 1;
                let mut page = numbered_tree(hit, 30);
                page.body.extend(b"<a href=/logout></a><a href='/?action=sign-out'></a><a href=/login></a>");
                page
            }
        }
    })
}

fn logging_in(site: &Site, seed: &str, mut login: Value) -> Trial {
    (login["url"], login["fields"]) = (site.url("/login").into(), json!({ "user": "me", "pass": "${PASS}" }));
    Trial::new(&site.url(seed), json!({ "login": [login], "crawl": { "archive": true } }))
}

fn count(site: &Site, path: &str) -> usize {
    site.fetched().iter().filter(|other| other.contains(path)).count()
}

#[test]
fn a_session_is_begun_and_renewed_and_never_ended_and_no_login_page_is_data() {
    for when_out in [|| Reply::redirect("/login?next=1"), || Reply::status(401), || FORM.to_owned().into()] {
        let site = members_area(when_out);
        let trial = logging_in(&site, "/", json!({ "success": "a.out" }));
        let said = trial.start_after("export PASS='päss word'", "run job.toml").expect(0).stderr;
        assert_eq!(trial.titles(), numbers(30));
        assert_eq!([count(&site, "/session"), count(&site, "out"), count(&site, "/login")], [3, 0, 3]);
        assert!(
            !(said + &trial.state_as_text() + &trial.shell("zcat .engine/job/runs/1/archive/*")).contains("ss+word")
        );
    }
}

#[test]
fn a_page_that_always_asks_for_a_login_fails_after_one_more() {
    let site = members_area(|| Reply::status(401));
    let trial = logging_in(&site, "/admin", json!({}));
    assert_has(
        &trial.start_after("export PASS='päss word'", "run job.toml").expect(1).stderr,
        &["even in a new session"],
    );
    assert_eq!(count(&site, "/session"), 2);
}

#[test]
fn wrong_credentials_stop_the_run_and_are_sent_once() {
    for login in [json!({}), json!({ "success": "a.out" })] {
        let site = members_area(|| Reply::status(401));
        let trial = logging_in(&site, "/", login);
        let said = trial.start_after("export PASS=wrong-word", "run job.toml --every 10ms").expect(1).stderr;
        assert_has(&said, &["cannot log in at", "shows the form again; are the credentials right?"]);
        assert!(count(&site, "/session") == 1 && !said.contains("wrong-word"));
        trial.start_after("export PASS='päss word'", "run job.toml").expect(0);
        assert_eq!(trial.status("run records"), json!([1, 30]));
    }
}

#[test]
fn a_wrong_field_a_wrong_success_and_a_missing_login_are_told_apart() {
    let site = members_area(|| Reply::redirect("/login?next=1"));
    let trial = logging_in(&site, "/", json!({}));
    for (setting, reason) in [
        ("login.0.fields={user='me',passwd='x'}", "the form has no field `passwd`, only csrf, user, pass"),
        ("login.0.success=a.in", "/account has no `a.in`"),
    ] {
        let command = format!("run job.toml --set {setting}");
        assert_has(&trial.start_after("export PASS='päss word'", &command).expect(1).stderr, &[reason]);
    }
    let without = Trial::new(&site.url("/"), json!({ "plugin": [{ "path": "builtin:product" }] }));
    assert_has(&without.run().stderr, &["/login. To get past that, add a [[login]] table"]);
}

#[test]
fn credentials_are_not_posted_to_another_site() {
    let other = Site::of(&[]);
    let form = format!("<form action={}><input name=user><input name=pass type=password></form>", other.url("/"));
    let site = Site::new(move |_| form.clone().into());
    let said = logging_in(&site, "/", json!({})).start_after("export PASS=x", "run job.toml").expect(1).stderr;
    assert_has(&said, &["would send the credentials to"]);
    assert_eq!(other.hit_count(), 0);
}

#[test]
fn basic_and_bearer_credentials_go_only_to_their_hosts() {
    let echo = || {
        Site::new(|hit| match hit.header("authorization") {
            Some("Bearer old") => Reply::status(401),
            other => html(other.unwrap_or("none"), &[]).into(),
        })
    };
    let sites = [echo(), echo(), echo()];
    let logins =
        json!([{ "host": sites[0].host, "user": "me", "password": "pw" }, { "host": sites[1].host, "bearer": "t0" }]);
    let trial =
        Trial::new("", json!({ "login": logins, "crawl": { "seeds": sites.each_ref().map(|site| site.url("/")) } }));
    trial.run();
    assert_eq!(trial.titles(), ["Basic bWU6cHc=", "Bearer t0", "none"]);
    let refused = format!("run job.toml --set login.1.bearer=old --seed {}", sites[1].url("/"));
    assert_has(&trial.engine(&refused, 1).stderr, &["refuses the credentials"]);
    assert_has(&trial.engine("check job.toml --set login.1.url=shop.example", 2).stderr, &["of two kinds"]);
}

#[test]
fn cookies_are_imported_as_browsers_and_editors_save_them() {
    let site = Site::new(|hit| html(hit.header("cookie").unwrap_or("none"), &["/logout"]).into());
    let trial = Trial::new(&site.url("/"), json!({ "login": [{ "cookies_file": "cookies.txt" }] }));
    let lines = format!(
        "# Netscape HTTP Cookie File\n\n#HttpOnly_{0}\tFALSE\t/\tFALSE\t0\ta\t1\n.{0}\tTRUE\t/\tFALSE\t99999999999\tb\t2\n\
         {0}\tFALSE\t/\tFALSE\t5\texpired\t3\n{0}\tFALSE\t/else\tFALSE\t0\tc\t4\nother.example\tTRUE\t/\tFALSE\t0\td\t5",
        site.host
    );
    for text in [
        lines.clone(),
        format!("\u{feff}{}\r\n", lines.replace('\n', " \r\n")),
        lines.replace('\t', "    ").replace('\n', "\r"),
    ] {
        trial.write("cookies.txt", text);
        trial.run();
        assert_eq!(trial.titles(), ["a=1; b=2"]);
    }
    trial.write("cookies.txt", lines + "\nsecret=value");
    let said = trial.engine("run job.toml", 2).stderr;
    assert!(said.contains("line 8 of cookies.txt") && !said.contains("secret"), "{said}");
}

#[test]
fn a_token_is_not_sent_in_clear_to_a_host_that_the_config_knows_only_as_https() {
    let api = Site::of(&[("/", &[])]);
    let link = api.url("/");
    let site = Site::new(move |_| html("front", &[&link]).into());
    let login = json!([{ "host": format!("https://{}", api.host), "bearer": "t0" }]);
    Trial::new(&site.url("/"), json!({ "login": login, "crawl": { "allowed_domains": "*" } })).run();
    assert_eq!(api.hits().iter().map(|hit| hit.header("authorization")).collect::<Vec<_>>(), [None, None]);
}

#[test]
fn a_page_that_is_barred_to_a_good_token_does_not_stop_a_retry() {
    let site =
        Site::new(|hit| if hit.path == "/barred" { Reply::status(401) } else { html("front", &["/barred"]).into() });
    let trial = Trial::new(&site.url("/"), json!({ "login": [{ "host": site.host, "bearer": "t0" }] }));
    trial.run();
    trial.engine("run job.toml --retry-failed", 0);
    assert_eq!((count(&site, "/barred"), trial.status("state failed")), (2, json!(["finished", 1])));
}

#[test]
fn a_login_that_ends_in_a_redirect_loop_is_sent_once() {
    let site = Site::new(|hit| match &*hit.path {
        "/login" => FORM.to_owned().into(),
        "/robots.txt" => Reply::status(404),
        _ => Reply::redirect("/loop"),
    });
    let command = format!("run job.toml --seed {} --seed {}", site.url("/a"), site.url("/b"));
    let said = logging_in(&site, "/", json!({})).start_after("export PASS=x", &command).expect(1).stderr;
    assert!(said.contains("redirects too often") && count(&site, "/session") == 1, "{said}");
}

#[test]
fn a_mistake_in_a_login_does_not_show_its_secret() {
    let trial = Trial::empty();
    for keys in ["user = 'me'\npasword = 'hunter2'", "bearer = 'hunter2'\nuser = 'me'", "feilds = { p = 'hunter2' }"] {
        trial.write("job.toml", format!("crawl.seeds = 'a.example'\n[[login]]\nhost = 'a.example'\n{keys}"));
        assert!(!trial.engine("check job.toml", 2).stderr.contains("hunter2"), "{keys}");
    }
}
