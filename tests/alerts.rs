//! Tests of `[[notify]]`, against a webhook server that the test starts.

mod email;
mod failures;
mod heartbeat;

use serde_json::{Value, json};

use crate::harness::{Gate, ReceivedRequest, Reply, Shop, Site, Workspace, assert_contains_all, html, wait_until};

/// Sets up a shop with three products and a job that requires their prices, and does the first run.
///
/// `notifications` is the array of `[[notify]]` tables. Each gets a URL on `hook` whose path starts with its index.
fn shop_after_first_run(hook: &Site, mut notifications: Value) -> (Shop, Workspace) {
    for (index, notify) in notifications.as_array_mut().unwrap().iter_mut().enumerate() {
        notify["webhook"] = hook.url(&format!("/{index}-private-token")).into();
    }

    let shop = Shop::new();
    shop.stock(&[("a", 10.0), ("b", 20.0), ("c", 30.0)]);
    let overrides = json!({ "notify": notifications, "check": [{ "required": ["price"] }] });
    let workspace = shop.workspace(json!({ "key": "sku" }), overrides);
    workspace.run();
    (shop, workspace)
}

fn json_body(request: &ReceivedRequest) -> Value {
    serde_json::from_str(&request.body).unwrap()
}

/// Summarises each message that `hook` received, such as `"0 down a"`.
///
/// A summary has the webhook's index and then a word for each event: the key of a changed record, or the event's name.
fn received_messages(hook: &Site) -> Vec<String> {
    let mut summaries = Vec::new();
    for request in hook.requests() {
        let body = json_body(&request);
        let webhook_index = &request.path[1..2];

        let mut words = vec![webhook_index];
        for event in body["events"].as_array().unwrap() {
            let word = event.get("key").unwrap_or(&event["event"]);
            words.push(word.as_str().unwrap());
        }
        summaries.push(words.join(" "));
    }
    summaries
}

#[test]
fn each_webhook_gets_only_the_events_that_it_asks_for_and_only_once() {
    let hook = Site::new(|_| Reply::status(204));
    let notifications = json!([{}, { "on": "changes", "when": ["price fell by 10%"] }, { "on": ["pages"] }]);
    let (shop, workspace) = shop_after_first_run(&hook, notifications);

    // Nothing changes.
    workspace.run();
    assert_eq!(hook.request_count(), 0);

    // Two prices fall, but only that of `a` by 10%.
    shop.stock(&[("a", 9.0), ("b", 19.0), ("c", 30.0)]);
    workspace.run();

    // A page is down for two runs.
    shop.fail("/c", 500);
    workspace.run();
    workspace.run();

    // It comes back with no price, which fails the check in two runs.
    shop.put("/c", &[], json!([{ "sku": "c" }]));
    workspace.run_command("run job.toml", 3);
    workspace.run_command("run job.toml", 3);

    assert_eq!(received_messages(&hook), ["0 a b", "1 a", "0 down", "2 down", "0 check up c", "2 up"]);
}

#[test]
fn a_webhook_is_retried_with_one_idempotency_key_and_notified_later_if_it_stays_down() {
    // The webhook fails more often than one run retries it.
    let hook = Site::new(|request| Reply::status(if request.earlier_requests < 8 { 503 } else { 200 }));
    let notifications = json!([{ "headers": { "Authorization": "Bearer private-token" } }]);
    let (shop, workspace) = shop_after_first_run(&hook, notifications);
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);

    let stderr = workspace.run_command("run job.toml", 1).stderr;
    assert_contains_all(&stderr, &["has not been notified of run 2", "503"]);
    // The next run delivers the message, and the one after that has nothing to send.
    workspace.run();
    workspace.run();

    assert_eq!(received_messages(&hook), ["0 a"; 9]);
    let requests = hook.requests();
    let first_key = &requests[0].headers["idempotency-key"];
    assert!(requests.iter().all(|request| request.headers["idempotency-key"] == *first_key));

    // The token, which is in both the URL and the header, is sent but is neither printed nor stored.
    assert_eq!(requests[8].header("authorization"), Some("Bearer private-token"));
    assert!(!stderr.contains("private-token"));
    assert!(!workspace.state_as_text().contains("private-token"));
}

#[test]
fn a_kill_during_a_webhook_request_repeats_the_same_message() {
    let gate = Gate::default();
    let hook_gate = gate.clone();
    let hook = Site::new(move |_| {
        hook_gate.wait();
        Reply::status(200)
    });
    let (shop, workspace) = shop_after_first_run(&hook, json!([{}]));
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);

    let process = workspace.start();
    wait_until("the webhook is called", || gate.arrivals() == 1);
    // Dropping the process kills it.
    drop(process);
    gate.open();
    workspace.run();

    let requests = hook.requests();
    assert_eq!(requests.len(), 2);
    assert_eq!(requests[0].headers["idempotency-key"], requests[1].headers["idempotency-key"]);
    assert_eq!(requests[0].body, requests[1].body);
}

#[test]
fn a_chat_gets_one_short_message_in_which_a_sites_text_is_escaped() {
    let hook = Site::new(|_| Reply::status(200));
    let notifications = json!([{ "format": "slack" }, { "format": "discord" }, { "format": "ntfy" }]);
    let (shop, workspace) = shop_after_first_run(&hook, notifications);
    let product = |number| json!({ "sku": format!("n{number}"), "name": "<!channel> @everyone *hi*", "price": 1 });
    shop.put("/", &["a", "b", "c"], (0..600).map(product).collect());

    workspace.run();

    let [slack_request, discord_request, ntfy_request] = hook.requests().try_into().unwrap();

    let slack = json_body(&slack_request);
    assert_contains_all(slack["text"].as_str().unwrap(), &["&lt;!channel&gt;", " more"]);

    let discord = json_body(&discord_request);
    let content = discord["content"].as_str().unwrap();
    assert_contains_all(content, &[r"\@everyone \*hi\*"]);
    assert!(content.len() <= 2000, "{content}");
    assert_eq!(discord["allowed_mentions"], json!({ "parse": [] }));

    assert!(ntfy_request.body.starts_with("job, run 2:\n"));
    assert!(ntfy_request.body.len() <= 4096);
}

#[test]
fn a_reopened_run_sends_only_its_new_events() {
    let hook = Site::new(|_| Reply::status(200));
    let (shop, workspace) = shop_after_first_run(&hook, json!([{}]));
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);
    shop.fail("/b", 500);
    workspace.run();

    // The failed page comes back with a new price. The second retry has nothing left to do.
    shop.stock(&[("a", 9.0), ("b", 19.0), ("c", 30.0)]);
    workspace.run_command("run job.toml --retry-failed", 0);
    workspace.run_command("run job.toml --retry-failed", 0);

    assert_eq!(received_messages(&hook), ["0 down a", "0 up b"]);
}

#[test]
fn a_check_that_fails_from_the_first_run_is_sent_once_and_without_the_crawls_headers() {
    // The site links to the webhook's host, so that host also receives link checks.
    let hook = Site::new(|_| Reply::status(200));
    let link = hook.url("/page");
    let site = Site::new(move |_| html("front", &[&link]).into());
    let overrides = json!({
        "check": [{ "min_records": 5 }],
        "notify": [{ "webhook": hook.url("/hook") }],
        "crawl": { "check_links": true, "archive": true },
        "http": { "headers": { "X-Key": "k" } },
    });
    let workspace = Workspace::new(&site.url("/"), overrides);

    for _ in 0..3 {
        workspace.run_command("run job.toml", 3);
    }

    assert_eq!(hook.fetched(), ["/hook", "/page", "/page", "/page"]);
    assert!(hook.requests().iter().all(|request| request.header("x-key").is_none()));
    // A replay applies the checks too.
    workspace.run_command("replay job.toml --set plugin.0.config.fields.title=h6", 3);
}

#[test]
fn a_sites_mentions_and_links_are_inert_in_every_format_that_would_read_them() {
    let hook = Site::new(|_| Reply::status(200));
    let formats = ["slack", "json", "google_chat", "teams"];
    let (shop, workspace) = shop_after_first_run(&hook, formats.map(|format| json!({ "format": format })).into());
    let name = "@channel [pay](http://x.example) <users/all>";
    shop.put("/", &["a", "b", "c"], json!([{ "sku": "n", "name": name, "price": 1 }]));

    workspace.run();

    let bodies: Vec<Value> = hook.requests().iter().map(json_body).collect();
    let [slack, json, google_chat, teams] = bodies.try_into().unwrap();
    for body in [&slack, &json, &google_chat] {
        let text = body["text"].as_str().unwrap();
        assert_contains_all(text, &["channel", "pay", &shop.site.url("/")]);
        assert!(!text.contains("@channel") && !text.contains("](") && !text.contains('<'), "{text}");
    }
    assert_eq!(json["events"][0]["after"]["name"], name);
    assert_eq!(google_chat.as_object().unwrap().len(), 1, "Google Chat refuses unknown fields");

    assert_eq!(teams["type"], "message");
    let attachment = &teams["attachments"][0];
    assert_eq!(attachment["contentType"], "application/vnd.microsoft.card.adaptive");
    assert_eq!(attachment["content"]["type"], "AdaptiveCard");
    // A `TextRun` is never read as Markdown.
    let text_run = &attachment["content"]["body"][1]["inlines"][0];
    assert_eq!(text_run["type"], "TextRun");
    assert_contains_all(text_run["text"].as_str().unwrap(), &[name]);
}

#[test]
fn a_302_or_303_is_a_delivery_if_its_target_can_be_fetched_and_the_target_gets_no_credentials() {
    for status in [302, 303] {
        let hook = Site::new(move |request| match request.path.as_str() {
            "/result" => Reply::status(if request.earlier_requests == 0 { 503 } else { 200 }),
            _ => Reply::status(status).header("Location", "/result"),
        });
        let (shop, workspace) = shop_after_first_run(&hook, json!([{ "headers": { "X-Key": "k" } }]));
        let login_and_host = format!("me:secret@{}", hook.host);
        workspace.write("job.toml", workspace.read("job.toml").replace(&hook.host, &login_and_host));
        shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);

        workspace.run();
        workspace.run();

        let [post, _failed_get, get] = hook.requests().try_into().unwrap();
        assert!(post.header("x-key").is_some() && post.header("authorization").is_some());
        assert_eq!(get.method, "GET");
        assert!(get.header("x-key").is_none() && get.header("authorization").is_none());
    }
}

#[test]
fn a_redirect_that_shows_no_delivery_leaves_the_alert_waiting() {
    for (status, location, expected) in [
        (302, "/missing", "and there it answered 404"),
        (302, "/0-private-token", "redirects more than 5 times"),
        (302, "https://HOST/0-private-token", "its new URL at https://"),
        (301, "/moved", "its new URL at http://"),
    ] {
        let hook = Site::new(move |request| match request.path.as_str() {
            "/missing" => Reply::status(404),
            _ => Reply::status(status).header("Location", location.replace("HOST", &request.headers["host"])),
        });
        let (shop, workspace) = shop_after_first_run(&hook, json!([{}]));
        shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);

        let stderr = workspace.run_command("run job.toml", 1).stderr;
        assert_contains_all(&stderr, &["has not been notified of run 2", expected]);
        assert!(!stderr.contains("private-token"), "{stderr}");
    }
}

#[test]
fn a_webhook_goes_through_the_proxy_that_it_names() {
    let hook = Site::new(|_| Reply::status(200));
    let proxy = Site::new(|_| Reply::status(200));
    let proxy_url = format!("http://me:secret@{}:{}", proxy.host, proxy.port);
    let (shop, workspace) = shop_after_first_run(&hook, json!([{ "proxy": proxy_url }, {}]));
    shop.stock(&[("a", 9.0), ("b", 20.0), ("c", 30.0)]);

    workspace.run();

    let [proxied] = proxy.requests().try_into().unwrap();
    assert_eq!(proxied.path, hook.url("/0-private-token"));
    assert_eq!(proxied.header("proxy-authorization"), Some("Basic bWU6c2VjcmV0"));
    assert_eq!(hook.fetched(), ["/1-private-token"]);
}

#[test]
fn a_test_message_goes_once_to_each_destination_and_not_to_the_heartbeat() {
    let hook = Site::new(|request| Reply::status(if request.path == "/broken" { 503 } else { 200 }));
    let notifications = json!([{ "webhook": hook.url("/broken") }, { "webhook": hook.url("/fine"), "on": "pages" }]);
    let workspace = Workspace::new("", json!({ "notify": notifications, "heartbeat": hook.url("/heartbeat") }));

    let stderr = workspace.run_command("notify job.toml --test", 1).stderr;

    let first_result = format!("1, the webhook at {}: not delivered: it answered 503", hook.host);
    let second_result = format!("2, the webhook at {}: delivered", hook.host);
    assert_contains_all(&stderr, &[&first_result, &second_result, "is not requested"]);
    assert_eq!(hook.fetched(), ["/broken", "/fine"]);
    let body = json_body(&hook.requests()[1]);
    assert_eq!(body["events"], json!([{ "event": "test" }]));
    assert_contains_all(body["text"].as_str().unwrap(), &["This is a test"]);
    assert!(!workspace.path(".engine").exists() && !workspace.path("out.jsonl").exists());

    let stderr = Workspace::new("", json!({})).run_command("notify job.toml --test", 2).stderr;
    assert_contains_all(&stderr, &["no [[notify]] table"]);
}

#[test]
fn a_test_message_can_be_sent_while_the_crawl_runs_and_is_never_taken_for_a_repeat() {
    let gate = Gate::default();
    let site_gate = gate.clone();
    let site = Site::new(move |_| {
        site_gate.wait();
        html("front", &[]).into()
    });
    let hook = Site::new(|_| Reply::status(200));
    let workspace = Workspace::new(&site.url("/"), json!({ "notify": [{ "webhook": hook.url("/") }] }));
    let crawl = workspace.start();
    wait_until("the crawl makes a request", || gate.arrivals() > 0);

    workspace.run_command("notify job.toml --test", 0);
    workspace.run_command("notify job.toml --test", 0);
    gate.open();
    crawl.expect(0);

    let [first, second] = hook.requests().try_into().unwrap();
    assert_ne!(first.headers["idempotency-key"], second.headers["idempotency-key"]);
}
