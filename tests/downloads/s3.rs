//! Tests of downloads and outputs in S3, against SeaweedFS. What the engine has stored is read back with curl.

use serde_json::json;

use super::{contents, file_records, serve_file};
use crate::harness::{Daemon, EditedSite, Workspace, assert_contains_all, free_port, json_lines, tools, wait_until};

const SECRET: &str = "s3cret-key";

/// An S3 server that has the one bucket `store`.
struct S3Server {
    port: u16,
    _daemon: Daemon,
    folder: Workspace,
}

impl S3Server {
    fn start() -> Option<Self> {
        let tools = tools("seaweedfs")?;
        let folder = Workspace::empty();
        let credentials = json!([{ "accessKey": "engine", "secretKey": SECRET }]);
        let identities =
            json!({ "identities": [{ "name": "engine", "credentials": credentials, "actions": ["Admin"] }] });
        folder.write("s3.json", identities.to_string());

        let port = free_port();
        let mut command = format!(
            "weed server -dir=. -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=64 -volume.max=100 \
             -s3 -s3.config=s3.json -s3.port={port} -s3.port.grpc={} -s3.port.iceberg=0",
            free_port()
        );
        for part in ["master", "volume", "filer"] {
            command += &format!(" -{part}.port={} -{part}.port.grpc={}", free_port(), free_port());
        }
        let server = Self { port, _daemon: Daemon::start(&folder, &tools, &command, port), folder };

        let make_bucket =
            format!("{} && {} && echo ready || true", server.curl("-X PUT", ""), server.curl("-T s3.json", "/probe"));
        wait_until("the server stores objects", || server.folder.shell(&make_bucket).contains("ready"));
        Some(server)
    }

    /// Returns a command that sends a signed request for `path` in the bucket.
    fn curl(&self, flags: &str, path: &str) -> String {
        let signing =
            format!("--aws-sigv4 aws:amz:us-east-1:s3 -u engine:{SECRET} -H x-amz-content-sha256:UNSIGNED-PAYLOAD");
        format!("curl -sf {signing} {flags} 'http://127.0.0.1:{}/store{}'", self.port, path.replace('é', "%C3%A9"))
    }

    /// Returns the contents of the object at an `s3://` URL.
    fn read(&self, url: &str) -> Vec<u8> {
        self.folder.shell(&self.curl("-o object", url.strip_prefix("s3://store").unwrap()));
        std::fs::read(self.folder.path("object")).unwrap()
    }

    fn environment(&self, secret: &str) -> String {
        let endpoint = format!("http://127.0.0.1:{}", self.port);
        format!("export AWS_ENDPOINT_URL={endpoint} AWS_ACCESS_KEY_ID=engine AWS_SECRET_ACCESS_KEY={secret}")
    }
}

#[test]
fn files_and_outputs_go_to_a_bucket_and_an_output_that_was_refused_catches_up() {
    let Some(server) = S3Server::start() else { return };
    let site = EditedSite::new();
    let files = [contents(1, 11 << 20), contents(2, 100)];
    site.page("/", "/", &["/large.pdf", "/Small é.pdf"]);
    serve_file(&site, "/large.pdf", files[0].clone());
    serve_file(&site, "/Small%20%C3%A9.pdf", files[1].clone());
    let outputs = json!([{ "path": "out.jsonl" }, { "path": "s3://store/runs/all.jsonl" }]);
    let overrides = json!({ "download": [{ "match": "pdf", "to": "s3://store/files/" }], "output": outputs });
    let workspace = Workspace::new(&site.url("/"), overrides);
    let run =
        |secret: &str, code: i32| workspace.start_with_setup(&server.environment(secret), "run job.toml").expect(code);

    run(SECRET, 0);
    let records = file_records(&workspace);
    let stored: Vec<_> = records.iter().rev().map(|record| server.read(record["path"].as_str().unwrap())).collect();
    assert!(stored == files);
    assert_eq!(server.read("s3://store/runs/all.jsonl"), workspace.read("out.jsonl").as_bytes());

    let request_count = site.site.request_count();
    run(SECRET, 0);
    let requests = site.site.requests().split_off(request_count);
    assert_eq!(requests.iter().filter(|request| request.header("if-none-match").is_some()).count(), 2);

    site.page("/", "latest", &[]);
    assert_contains_all(&run("wrong", 1).stderr, &["cannot write s3://store/runs/all.jsonl", "403"]);
    assert_contains_all(&run(SECRET, 0).stderr, &["Resuming run 3"]);
    let stored = String::from_utf8(server.read("s3://store/runs/all.jsonl")).unwrap();
    assert_eq!(json_lines(&stored)[0]["title"], "latest");
    assert!(!workspace.state_as_text().contains(SECRET));
}

#[test]
fn a_bad_url_or_missing_credentials_are_named_before_any_request() {
    let outputs = json!([{ "path": "s3://store/a.csv" }, { "path": "s3://store/pages/" }, { "path": "s3://key:hush@store/a.csv" }]);
    let workspace = Workspace::new("http://shop.example/", json!({ "output": outputs }));

    let stderr = workspace.start_with_setup("unset $(env | grep -o '^AWS_[A-Z_]*')", "check job.toml").expect(2).stderr;

    assert_contains_all(
        &stderr,
        &["no credentials for s3://store/a.csv", "no format that S3 can take", "name of a bucket"],
    );
}
