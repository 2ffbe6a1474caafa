//! Tests of alerts by email, against aiosmtpd.

use serde_json::{Value, json};

use crate::harness::{Daemon, Shop, Workspace, assert_contains_all, free_port, json_lines, tls, tools};

/// It has the characters that end the login of an ordinary URL.
const PASSWORD: &str = "hunter2/#?@x";

/// A running mail server, whose self-signed certificate is for `localhost`.
struct MailServer {
    folder: Workspace,
    port: u16,
    _daemon: Daemon,
}

impl MailServer {
    /// Starts `mail_server.py` with the arguments that follow its port. It returns `None` if aiosmtpd is missing.
    fn start(arguments: &str) -> Option<Self> {
        let tool_setup = tools("aiosmtpd")?;
        let folder = Workspace::empty();
        let authority = tls::authority("localhost");
        folder.write("ca.pem", authority.pem());
        folder.write("server.pem", authority.pem() + &authority.key().serialize_pem());
        folder.write("server.py", include_str!("mail_server.py"));
        folder.write("mail.jsonl", "");

        let port = free_port();
        let daemon = Daemon::start(&folder, &tool_setup, &format!("python server.py {port} {arguments}"), port);
        Some(Self { folder, port, _daemon: daemon })
    }

    /// Returns a `[[notify]]` table for this server. `url_start` is what comes before the host.
    fn table(&self, url_start: &str) -> Value {
        let smtp = format!("{url_start}localhost:{}", self.port);
        json!({ "email": "ops@example.com", "from": "crawler@example.com", "smtp": smtp })
    }

    /// Returns the config keys that send alerts as `table` says, and trust this server.
    fn config(&self, table: Value) -> Value {
        json!({ "notify": [table], "http": { "ca_file": self.folder.path("ca.pem") } })
    }

    /// Returns the logins and messages that the server has received.
    fn log(&self) -> Vec<Value> {
        json_lines(&self.folder.read("mail.jsonl"))
    }
}

fn shop_after_first_run(config: Value) -> (Shop, Workspace) {
    let shop = Shop::new();
    shop.put("/", &[], json!([]));
    let workspace = shop.workspace(json!({ "key": "sku" }), config);
    workspace.run();
    (shop, workspace)
}

fn test_notifications(config: Value, exit_code: i32) -> String {
    Workspace::new("", config).run_command("notify job.toml --test", exit_code).stderr
}

#[test]
fn an_alert_is_emailed_with_a_login_over_either_kind_of_tls() {
    for (mode, scheme, mechanism) in [("starttls", "smtp", "PLAIN"), ("tls", "smtps", "LOGIN")] {
        let Some(server) = MailServer::start(&format!("{mode} '{PASSWORD}' {mechanism}")) else { return };
        let table = json!({
            "email": ["\"Müller, Jo\" <jo@example.com>", "ops@example.com"],
            "smtp": format!("{scheme}://me@example.com:{PASSWORD}@localhost:{}", server.port),
        });
        let (shop, workspace) = shop_after_first_run(server.config(table));
        shop.put("/", &[], json!([{ "sku": "a", "name": "Größe\r\nBcc: x@example.com\r\n.\r\nQUIT" }]));

        let stderr = workspace.run().stderr;
        workspace.run();

        let [login, mail] = server.log().try_into().unwrap();
        assert_eq!(login, json!({ "login": "me@example.com", "mechanism": mechanism }));
        assert_eq!(mail["is_encrypted"], true);
        assert_eq!(mail["recipients"], json!(["jo@example.com", "ops@example.com"]));
        assert_eq!(mail["headers"]["From"], "me@example.com");
        assert_eq!(mail["headers"]["To"], "\"Müller, Jo\" <jo@example.com>, ops@example.com");
        assert_eq!(mail["headers"]["Subject"], "job, run 2: 1 alert");
        assert_eq!(mail["headers"]["Bcc"], Value::Null);
        assert_contains_all(mail["body"].as_str().unwrap(), &["Größe Bcc: x@example.com . QUIT (a) added."]);
        assert!(!stderr.contains("hunter2"));
        assert!(!workspace.state_as_text().contains("hunter2"));
    }
}

#[test]
fn nothing_is_sent_to_a_mail_server_whose_certificate_is_not_trusted_or_is_for_another_name() {
    for (mode, scheme) in [("starttls", "smtp"), ("tls", "smtps")] {
        let Some(server) = MailServer::start(&format!("{mode} secret")) else { return };
        let mut table = server.table(&format!("{scheme}://me:secret@"));
        assert_contains_all(&test_notifications(json!({ "notify": [table] }), 1), &["not trusted", "http.ca_file"]);

        table["smtp"] = format!("{scheme}://me:secret@127.0.0.1:{}", server.port).into();
        assert_contains_all(&test_notifications(server.config(table), 1), &["for another name"]);
        assert_eq!(server.log(), [] as [Value; 0]);
    }
}

#[test]
fn a_password_is_sent_unencrypted_only_if_the_config_says_so() {
    let Some(server) = MailServer::start("plain secret") else { return };
    let mut table = server.table("smtp://me:secret@");
    assert_contains_all(&test_notifications(server.config(table.clone()), 1), &["does not offer STARTTLS"]);
    assert_contains_all(&test_notifications(server.config(server.table("smtps://me:secret@")), 1), &["try smtp://"]);
    assert_eq!(server.log(), [] as [Value; 0]);

    table["starttls"] = false.into();
    test_notifications(server.config(table), 0);
    let [_login, mail] = server.log().try_into().unwrap();
    assert_eq!(mail["is_encrypted"], false);
    assert_eq!(mail["headers"]["Subject"], "job, test: 1 alert");
}

#[test]
fn alerts_wait_while_the_password_is_wrong_and_arrive_once_it_is_corrected() {
    let Some(server) = MailServer::start("starttls right") else { return };
    let (shop, workspace) = shop_after_first_run(server.config(server.table("smtp://me:hunter2@")));
    shop.put("/", &[], json!([{ "sku": "a" }]));

    let stderr = workspace.run_command("run job.toml", 1).stderr;
    assert_contains_all(&stderr, &["the mail server at localhost has not been notified of run 2", "535"]);
    assert!(!stderr.contains("hunter2"));
    assert_eq!(server.log().len(), 1, "a refused login is not retried");

    workspace.write("job.toml", workspace.read("job.toml").replace("hunter2", "right"));
    workspace.run();
    assert_eq!(server.log().last().unwrap()["headers"]["Subject"], "job, run 2: 1 alert");
}

#[test]
fn a_deferred_email_is_repeated_with_its_message_id_and_a_refused_line_is_skipped() {
    let Some(server) = MailServer::start("starttls") else { return };
    let (shop, workspace) = shop_after_first_run(server.config(server.table("smtp://")));
    shop.put("/", &[], json!([{ "sku": "DEFER" }]));
    workspace.run();

    shop.put("/", &[], json!([{ "sku": "DEFER" }, { "sku": "SPAM" }, { "sku": "fine" }]));
    let stderr = workspace.run_command("run job.toml", 1).stderr;
    assert_contains_all(&stderr, &["skipped 1 alert of run 3", "554 looks like spam"]);
    workspace.run();

    let log = server.log();
    let replies: Vec<&Value> = log.iter().map(|mail| &mail["reply"]).collect();
    assert_eq!(replies, ["451", "451", "250", "554", "554", "250"]);
    assert_contains_all(log[5]["body"].as_str().unwrap(), &["fine added"]);
    let message_id = |index: usize| log[index]["headers"]["Message-ID"].as_str().unwrap();
    assert_eq!(message_id(0), message_id(2));
    assert_ne!(message_id(0), message_id(5));
}

#[test]
fn a_refused_recipient_does_not_keep_an_email_from_the_others() {
    let Some(server) = MailServer::start("starttls") else { return };
    let mut table = server.table("smtp://");
    table["email"] = json!(["unknown@example.com", "full@example.com", "ops@example.com"]);
    let (shop, workspace) = shop_after_first_run(server.config(table));
    shop.put("/", &[], json!([{ "sku": "a" }]));

    let stderr = workspace.run_command("run job.toml", 1).stderr;
    assert_contains_all(
        &stderr,
        &["for unknown@example.com, it answered 550", "for full@example.com, it answered 452"],
    );
    workspace.run();

    let [mail] = server.log().try_into().unwrap();
    assert_eq!(mail["recipients"], json!(["ops@example.com"]));
}

#[test]
fn a_mistake_in_the_keys_for_email_is_explained_without_the_password() {
    let workspace = Workspace::empty();
    for (keys, expected) in [
        ("email = 'a@b.example'", "needs an `smtp` server"),
        ("email = 'a@b.example'\nsmtp = 'smtps://me:hunter2@localhost'", "needs a `from` address"),
        ("email = 'a, b'\nsmtp = 'smtps://me@b.example:hunter2@localhost'", "not an email address"),
        ("email = []\nsmtp = 'smtps://me@b.example:hunter2@localhost'", "no address"),
        ("email = 'a@b.example'\nsmtp = 'smtps://hunter2@localhost'", "must be the URL of a mail server"),
        ("email = 'a@b.example'\nsmtp = 'smtps://me:hunter2@localhost'\nstarttls = false", "always uses TLS"),
        ("email = 'a@b.example'\nwebhook = 'http://localhost/hunter2'", "both `webhook` and `email`"),
        ("webhook = 'http://localhost/'\nsmtp = 'smtps://me:hunter2@localhost'", "only to a table that has `email`"),
    ] {
        workspace.write("job.toml", format!("crawl.seeds = 'demo.localhost'\n[[notify]]\n{keys}"));
        let stderr = workspace.run_command("check job.toml", 2).stderr;
        assert_contains_all(&stderr, &[expected]);
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
}
