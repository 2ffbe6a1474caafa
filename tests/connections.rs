//! Tests how the engine connects to PostgreSQL. Each case is given to psql too, and the server's log shows what each of
//! the two did.

use std::process::Command;

use regex::Regex;
use serde_json::json;

use self::Expected::{Connects, Differs, Refused};
use crate::harness::{Postgres, Workspace, assert_contains_all, free_port, repository, tools};

/// The server's rules. Besides `engine`, one user needs a client certificate, and one is admitted only without TLS.
const RULES: &str = "
    host all engine 127.0.0.1/32 scram-sha-256
    hostssl all certified 127.0.0.1/32 cert
    hostnossl all plain 127.0.0.1/32 trust";

/// Gives a client an empty home folder, and none of the variables that the test's own user may have.
const CLEAN_ENVIRONMENT: &str = "
    unset $(env | grep -o '^PG[A-Z_]*') SSL_CERT_DIR SSL_CERT_FILE
    export HOME=$PWD/home
    rm -rf $HOME
    mkdir -p $HOME/.postgresql";

const ENCRYPTED: Expected = Connects("engine TLSv1.3");
const IN_CLEAR: Expected = Connects("engine");
const CERTIFIED: Expected = Connects("certified TLSv1.3");
const UNTRUSTED: Expected = Refused("issuer is not trusted");

/// What a case leads to. A login is written as its user, and then its version of TLS if it has one.
#[derive(Clone, Copy)]
enum Expected {
    /// Both log in like this.
    Connects(&'static str),
    /// Neither logs in, and the engine's message has this text.
    Refused(&'static str),
    /// The engine does this, and psql 15 does something else.
    Differs(&'static Expected),
}

/// A shell line that runs before each client, a URL, and the result. See [`Fixture::expand`] for the short forms.
type Case = (&'static str, &'static str, Expected);

/// A server, and a folder with the files that `tests/certificates.sh` makes.
struct Fixture {
    server: Postgres,
    workspace: Workspace,
    tools: String,
}

impl Fixture {
    /// Starts a server that presents the certificate `modern`. Returns `None` if PostgreSQL is not available.
    fn new() -> Option<Self> {
        let server = Postgres::new()?;
        let workspace = Workspace::new("https://shop.example/", json!({}));
        workspace.shell(repository().join("tests/certificates.sh").to_str().unwrap());

        server.execute("CREATE ROLE certified LOGIN; CREATE ROLE plain LOGIN");
        server.write_file("pg_hba.conf", RULES);
        server.write_file("clients.crt", &workspace.read("root.crt"));
        server.write_file("postgresql.auto.conf", "log_connections = on\nssl_ca_file = 'clients.crt'");
        let fixture = Self { server, workspace, tools: tools("postgres")? };
        fixture.present("modern");
        Some(fixture)
    }

    /// Restarts the server with the named certificate.
    fn present(&self, name: &str) {
        self.server.stop();
        self.server.write_file("server.crt", &self.workspace.read(&format!("{name}.crt")));
        self.server.write_file("server.key", &self.workspace.read(&format!("{name}.key")));
        self.server.start();
    }

    /// Fills in `{port}`, `{password}` and `{closed}`, which is a port with no server. Text that starts with `?` is the
    /// query of the server's usual URL.
    fn expand(&self, text: &str) -> String {
        let base = if text.starts_with('?') { self.server.url() } else { String::new() };
        let text = text.replace("{port}", &self.server.port.to_string());
        base + &text.replace("{password}", Postgres::PASSWORD).replace("{closed}", &free_port().to_string())
    }

    /// Runs a client, and returns the login that the server has logged for it, if any, and its stderr.
    fn observe(&self, mut client: Command) -> (Option<String>, String) {
        let log_length = self.server.log().len();
        let stderr = String::from_utf8(client.output().unwrap().stderr).unwrap();

        let pattern = Regex::new(r"connection authorized: user=(\w+)(?:.*protocol=(TLSv[\d.]+))?").unwrap();
        let log = self.server.log();
        let login = pattern.captures(&log[log_length..]).map(|found| match found.get(2) {
            Some(version) => format!("{} {}", &found[1], version.as_str()),
            None => found[1].to_owned(),
        });
        (login, stderr)
    }

    #[track_caller]
    fn check(&self, cases: &[Case]) {
        for &(setup, url, expected) in cases {
            let case = format!("`{setup}` with {url}");
            let setup = format!("{}\n{CLEAN_ENVIRONMENT}\n{}", self.tools, self.expand(setup));
            let url = self.expand(url);

            let engine = self.workspace.command(&setup, &format!("status job.toml --set state={url}"));
            let (login, stderr) = self.observe(engine);
            let engine_expected = if let Differs(inner) = expected { *inner } else { expected };
            match engine_expected {
                Connects(expected_login) => {
                    assert_eq!(login.as_deref(), Some(expected_login), "{case}: {stderr}");
                    assert!(stderr.contains("there is no run"), "{case}: {stderr}");
                }
                Refused(message) => assert!(login.is_none() && stderr.contains(message), "{case}: {login:?} {stderr}"),
                Differs(_) => unreachable!(),
            }
            assert!(!stderr.contains(Postgres::PASSWORD), "{case}: {stderr}");

            if !matches!(expected, Differs(_)) {
                let mut psql = Command::new("sh");
                psql.args(["-c", &format!("{setup}\nexec psql -Xw -c '' '{url}'")])
                    .current_dir(self.workspace.path(""));
                let (psql_login, psql_stderr) = self.observe(psql);
                assert_eq!(psql_login, login, "psql, {case}: {psql_stderr}");
            }
        }
    }
}

#[test]
fn only_the_named_authorities_are_trusted() {
    const SYSTEM_TRUSTS_ROOT: &str = "export SSL_CERT_FILE=root.crt";
    let Some(fixture) = Fixture::new() else { return };

    fixture.check(&[
        ("", "?", ENCRYPTED),
        ("", "?sslmode=disable&sslrootcert=missing", IN_CLEAR),
        ("", "?sslmode=require", ENCRYPTED),
        ("", "?sslmode=verify-full&sslrootcert=root.crt&channel_binding=require", ENCRYPTED),
        (
            "",
            "?sslmode=verify-full&sslrootcert=root.crt&host=db.example&hostaddr=127.0.0.1",
            Refused("not valid for name"),
        ),
        ("", "?sslmode=verify-ca&sslrootcert=root.crt&host=db.example&hostaddr=127.0.0.1", ENCRYPTED),
        ("", "?sslmode=verify-ca&sslrootcert=namesake.crt", Refused("certificate")),
        ("", "?sslmode=require&sslrootcert=other.crt", UNTRUSTED),
        ("", "?sslmode=verify-full", UNTRUSTED),
        ("", "?sslmode=verify", Refused("`sslmode` must be one of")),
        (SYSTEM_TRUSTS_ROOT, "?sslmode=verify-full&sslrootcert=other.crt", UNTRUSTED),
        (SYSTEM_TRUSTS_ROOT, "?sslmode=verify-ca", Refused("needs the authority's certificate")),
        (SYSTEM_TRUSTS_ROOT, "?sslmode=require&sslrootcert=empty.crt", Refused("holds no certificate")),
        (SYSTEM_TRUSTS_ROOT, "?sslmode=verify-full&sslrootcert=empty.crt", Refused("holds no certificate")),
        (SYSTEM_TRUSTS_ROOT, "?sslmode=verify-ca&sslrootcert=system", Refused("needs sslmode=verify-full")),
        (SYSTEM_TRUSTS_ROOT, "?sslrootcert=system", Differs(&ENCRYPTED)),
        (SYSTEM_TRUSTS_ROOT, "?sslrootcert=system&host=127.0.0.1", Differs(&Refused("for another name"))),
        (SYSTEM_TRUSTS_ROOT, "?sslmode=verify-full", Differs(&ENCRYPTED)),
        ("", "?sslrootcert=system", Differs(&UNTRUSTED)),
        ("", "?sslrootcert=other.crt", Differs(&UNTRUSTED)),
        ("", "?sslmode=require&sslrootcert=missing", Differs(&Refused("cannot use missing as `sslrootcert`"))),
    ]);
}

#[test]
fn variables_and_default_files_fill_in_what_the_url_leaves_out() {
    const SERVICE: &str = "printf '[a]\\nport=1\\n[shop]\\n# Ours\\nport={port}\\nsslmode=disable' >~/.pg_service.conf";
    let Some(fixture) = Fixture::new() else { return };

    fixture.check(&[
        ("export PGSSLMODE=disable", "?", IN_CLEAR),
        ("export PGSSLMODE=disable", "?sslmode=require", ENCRYPTED),
        ("export PGSSLMODE=verify-ca", "?", Refused("PGSSLMODE is verify-ca")),
        ("export PGSSLMODE=verify-full PGSSLROOTCERT=root.crt", "?", ENCRYPTED),
        ("export PGSSLMODE=require PGSSLROOTCERT=other.crt", "?", UNTRUSTED),
        ("export PGSSLROOTCERT=other.crt", "?sslmode=require&sslrootcert=root.crt", ENCRYPTED),
        ("cp root.crt ~/.postgresql/", "?sslmode=verify-full", ENCRYPTED),
        ("cp other.crt ~/.postgresql/root.crt", "?sslmode=require", UNTRUSTED),
        ("cp other.crt ~/.postgresql/root.crt", "?", IN_CLEAR),
        ("", "?user=plain", Connects("plain")),
        ("", "?user=plain&sslmode=allow", Connects("plain")),
        ("", "?user=plain&ssl=true", Refused("no pg_hba.conf entry")),
        ("export PGREQUIRESSL=1", "?user=plain", Refused("no pg_hba.conf entry")),
        ("export PGREQUIRESSL=1 PGSSLMODE=prefer", "?user=plain", Connects("plain")),
        ("export PGSSLMAXPROTOCOLVERSION=TLSv1.2", "?", Connects("engine TLSv1.2")),
        ("export PGCHANNELBINDING=require", "?sslmode=disable", Refused("channel binding")),
        ("export PGGSSENCMODE=require", "?", Refused("PGGSSENCMODE requires GSSAPI")),
        ("export PGREQUIREAUTH=md5", "?", Differs(&Refused("PGREQUIREAUTH is not supported"))),
        ("export PGPORT=x", "postgres://localhost", Refused("PGPORT is not valid")),
        (
            "export PGHOST=localhost PGPORT={port} PGUSER=engine PGPASSWORD={password} PGDATABASE=postgres",
            "postgres://",
            ENCRYPTED,
        ),
        ("", "postgres://engine:{password}@localhost:{closed},localhost:{port}/postgres", ENCRYPTED),
        ("", "?application_name=me@here&keepalives_count=3&client_encoding=UTF8", ENCRYPTED),
        ("", "?sslmod=require", Refused("unknown parameter `sslmod`")),
        (SERVICE, "postgres://engine:{password}@localhost/postgres?service=shop", IN_CLEAR),
        (SERVICE, "?service=shop&sslmode=require", ENCRYPTED),
        ("export PGSERVICE=shop", "?", Refused("defines the service `shop`")),
    ]);
}

#[test]
fn a_password_comes_from_a_file_that_only_its_owner_can_read() {
    const URL: &str = "postgres://engine@localhost:{port}/postgres";
    let Some(fixture) = Fixture::new() else { return };
    let lines = "localhost:1:*:*:wrong\n*:*:*:other:wrong\nlocalhost:{port}:postgres:engine:{password}\n*:*:*:*:wrong";
    fixture.workspace.write("private", fixture.expand(lines));
    fixture.workspace.shell("chmod 600 private; cp private shared; chmod 640 shared");

    fixture.check(&[
        ("", URL, Refused("password missing")),
        ("cp private ~/.pgpass", URL, ENCRYPTED),
        ("export PGPASSFILE=private", URL, ENCRYPTED),
        ("export PGPASSFILE=private PGPASSWORD=wrong", URL, Refused("password authentication failed")),
        ("export PGPASSFILE=private", "postgres://engine@127.0.0.1:{port}/postgres", Refused("authentication failed")),
        ("export PGPASSFILE=private", "postgres://engine@127.0.0.1:{closed},localhost:{port}/postgres", ENCRYPTED),
        ("export PGPASSFILE=shared", URL, Refused("shared is ignored because other users have access")),
        ("export PGPASSFILE=missing", "?", ENCRYPTED),
        ("", "postgres://engine@localhost:{port}/postgres?passfile=private", ENCRYPTED),
    ]);
}

#[test]
fn a_client_certificate_is_presented_if_its_key_is_private() {
    const URL: &str = "?user=certified&sslmode=require";
    let Some(fixture) = Fixture::new() else { return };
    fixture.workspace.shell("cp client.key shared.key; chmod 644 shared.key");

    fixture.check(&[
        ("", URL, Refused("requires a valid client certificate")),
        ("", "?user=certified&sslcert=client.crt&sslkey=client.key", CERTIFIED),
        ("export PGSSLCERT=client.crt PGSSLKEY=client.key", URL, CERTIFIED),
        ("export PGSSLCERT=client.crt PGSSLKEY=client.der", URL, CERTIFIED),
        ("cp client.crt ~/.postgresql/postgresql.crt; cp client.key ~/.postgresql/postgresql.key", URL, CERTIFIED),
        ("export PGSSLCERT=client.crt", URL, Refused("needs its key")),
        ("export PGSSLCERT=client.crt PGSSLKEY=shared.key", URL, Refused("other users have access")),
        ("export PGSSLCERT=client.crt PGSSLKEY=other.key", URL, Refused("not the key of the certificate")),
        ("export PGSSLCERT=missing", "?sslmode=require", ENCRYPTED),
        ("", "?sslcert=client.crt&sslkey=encrypted.key&sslpassword=word", Differs(&Refused("it is encrypted"))),
    ]);
}

#[test]
fn a_revoked_certificate_is_refused() {
    const VERIFY: &str = "export PGSSLMODE=verify-ca PGSSLROOTCERT=root.crt";
    const REVOKED: Expected = Refused("has been revoked");
    const NO_LIST: Expected = Refused("no complete and current revocation list");
    let Some(fixture) = Fixture::new() else { return };
    fixture.workspace.shell("cat by-middle.crl empty.crl >both.crl; cat by-middle.crl middle.crl >both-revoked.crl");

    fixture.check(&[
        (VERIFY, "?sslcrl=empty.crl", ENCRYPTED),
        (VERIFY, "?sslcrl=old.crl", ENCRYPTED),
        (VERIFY, "?sslcrl=modern.crl", REVOKED),
        (VERIFY, "?sslcrldir=lists", REVOKED),
        (VERIFY, "?sslcrl=by-namesake.crl", NO_LIST),
        ("export PGSSLCRL=modern.crl", "?sslmode=require&sslrootcert=root.crt", REVOKED),
        ("cp modern.crl ~/.postgresql/root.crl", "?sslmode=require&sslrootcert=root.crt", REVOKED),
        (VERIFY, "?sslcrl=missing", Differs(&Refused("cannot use missing as `sslcrl`"))),
        ("", "?sslcrl=modern.crl", Differs(&Refused("needs a file of authorities"))),
    ]);

    fixture.present("old-chained");
    fixture.check(&[
        (VERIFY, "?sslcrl=both.crl", ENCRYPTED),
        (VERIFY, "?sslcrl=both-revoked.crl", REVOKED),
        (VERIFY, "?sslcrl=by-middle.crl", NO_LIST),
    ]);
}

#[test]
fn certificates_of_version_1_and_common_names_are_verified_as_psql_verifies_them() {
    const VERIFY_FULL: &str = "?sslmode=verify-full&sslrootcert=root.crt";
    const WRONG_NAME: Expected = Refused("not valid for name");
    let Some(fixture) = Fixture::new() else { return };

    // This certificate has an address as its common name, and a domain as its alternative name.
    fixture.check(&[("", "?sslmode=verify-full&sslrootcert=root.crt&host=127.0.0.1", ENCRYPTED)]);

    fixture.present("old");
    fixture.check(&[
        ("", "?", ENCRYPTED),
        ("", "?sslmode=require&channel_binding=require", ENCRYPTED),
        ("", "?sslmode=require&ssl_max_protocol_version=TLSv1.2", Connects("engine TLSv1.2")),
        ("", VERIFY_FULL, ENCRYPTED),
        ("", "?sslmode=verify-full&sslrootcert=root.crt&host=127.0.0.1", WRONG_NAME),
        ("", "?sslmode=verify-ca&sslrootcert=namesake.crt", UNTRUSTED),
        ("", "?sslmode=verify-ca&sslrootcert=root.crt&sslcrl=old.crl", Refused("has been revoked")),
    ]);

    for (certificate, url, expected) in [
        ("old-chained", VERIFY_FULL, ENCRYPTED),
        ("old-expired", VERIFY_FULL, Refused("expired")),
        ("old-from-leaf", VERIFY_FULL, UNTRUSTED),
        ("old-limited", VERIFY_FULL, Differs(&Refused("is restricted"))),
        ("misnamed", VERIFY_FULL, WRONG_NAME),
        ("own", VERIFY_FULL, UNTRUSTED),
        ("own", "?sslmode=verify-full&sslrootcert=own.crt", ENCRYPTED),
    ] {
        fixture.present(certificate);
        fixture.check(&[("", url, expected)]);
    }
}

#[test]
fn a_connection_that_falls_back_from_tls_is_warned_of() {
    let Some(fixture) = Fixture::new() else { return };
    let setup = format!("{CLEAN_ENVIRONMENT}\nexport PGSSLROOTCERT=other.crt");
    let arguments = format!("status job.toml --set state={}", fixture.server.url());

    let stderr = fixture.workspace.start_with_setup(&setup, &arguments).expect(1).stderr;

    assert_contains_all(&stderr, &["is not encrypted", "set sslmode=require"]);
}
