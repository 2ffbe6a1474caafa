//! Tests of mistakes in a config, of flags that override it, and of configs as editors and browsers really save them.

use std::fs;

use serde_json::json;

use crate::harness::{Site, Workspace, assert_contains_all};

#[test]
fn a_mistake_is_refused_before_any_request_with_its_line_and_a_fix() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::empty();
    workspace.write("junk.wasm", "not WebAssembly");
    workspace.write("empty.wasm", b"\0asm\x01\0\0\0");
    workspace.write("cut.wasm", &include_bytes!("probe/probe.wasm")[..5000]);
    let valid_start = format!("[crawl]\nseeds = ['{}']\n", site.url("/"));
    let select = "[[plugin]]\npath = 'builtin:select'\n[plugin.config.fields]";

    // Each case has the lines to append, with a mistake on the last one, and a part of the expected advice.
    let cases: &[(&str, &str)] = &[
        ("max_dept = 2", "did you mean `max_depth`?"),
        ("per_host = 2", "belongs under [rate]"),
        ("max_pages = -5", "a whole number of 1 or more"),
        ("robots = 'no'", "true or false"),
        ("exclude = ['(oops']", r"'\(oops'"),
        ("include = ['*.html']", "not a glob"),
        (r#"include = ["\d+"]"#, "single quotes"),
        ("allowed_domains = ['a.example/shop']", "use `include`"),
        ("sitemaps = ['ftp://a.example/']", "only http and https"),
        ("seeds_file = 'nowhere.txt'", "relative to the config"),
        ("max_duration = “2h”", "curly quotes"),
        ("sitemaps = ['http://a.example/, http://b.example/']", "more than one URL"),
        ("```", "Markdown fence"),
        ("[htpp]", "did you mean `http`?"),
        ("[http]\ntimeout = 30", "with its unit"),
        ("[http]\ntimeout = 30s", "put text in quotes"),
        ("resume_within = '1M'", "minutes or months"),
        ("[http]\nconcurrency = 0", "1 or more"),
        ("[http]\nmax_body = '10 parsecs'", "KB, MB or GB"),
        ("[http]\nuser_agent = '${ENGINE_TEST_UNSET}'", "export ENGINE_TEST_UNSET="),
        ("[http]\nca_file = 'junk.wasm'", "BEGIN CERTIFICATE"),
        ("[http]\nproxies = ['ftp://a.example']", "socks5"),
        ("[rate]\nper_host = -1", "0 for no limit"),
        ("[rate]\nmax_per_host = 1", "below `per_host`"),
        ("[site.a.example.rate]", "in quotes"),
        ("[site.'a.example']\nhttp.concurrency = 4", "for the whole crawl"),
        ("[[output]]\npath = 'out.doc'", ".jsonl"),
        ("[[output]]\npath = 'a.jsonl'\n[[output]]\npath = './x/../a.jsonl'", "two outputs"),
        ("[[plugin]]", "no `path`"),
        ("[[plugin]]\npath = 'builtin:selec'", "\"builtin:select\""),
        ("[[plugin]]\npath = 'product'", "\"builtin:product\""),
        ("[[plugin]]\npath = 'junk.wasm'", "not WebAssembly"),
        ("[[plugin]]\npath = 'empty.wasm'", "exports no"),
        ("[[plugin]]\npath = 'cut.wasm'", "scrape:plugin@1.1.0"),
        ("[[plugin]]\nmemory = '1KB'\npath = 'builtin:product'", "`memory` of 1KB"),
        ("[[plugin]]\npath = 'builtin:seo'\nconfig.fields = 1", "takes no config"),
        ("[[plugin]]\npath = 'builtin:content'\nconfig.drop = ['p', 'a[']", "selector"),
        ("[[plugin]]\npath = 'builtin:select'\nconfig = {}", "no fields"),
        (&format!("{select}\na = 'h1'\nb = 'h1[['"), "`h1[[` is not a valid CSS selector"),
        (&format!("{select}\na = 'h1::text b'"), "only for the end"),
        (&format!("{select}\na = ['b', '//a[']"), "not valid XPath"),
        (&format!("{select}\na = {{ css = 'b', regex = '(' }}"), "not a valid regex: unclosed group"),
        (&format!("{select}\na = {{ css = 'b', locale = 'klingon' }}"), "a language tag"),
        ("[[plugin]]\npath = 'builtin:json'\nconfig.each = '$.a['", "not a valid JSONPath"),
        ("[[plugin]]\npath = 'builtin:json'\nconfig.next = { param = 'p' }", "how to page"),
        ("[[plugin]]\npath = 'builtin:table'\nconfig.css = '>>'", "not a valid CSS selector"),
        (&format!("{select}\na = {{ css = 'b', type = 'money' }}"), "the types are"),
        (&format!("{select}\n_id = 'b'"), "name it `id`"),
    ];

    for (lines, advice) in cases {
        let config = format!("{valid_start}{lines}\n");
        workspace.write("job.toml", &config);
        let location = format!("job.toml:{}:", config.lines().count());
        let faulty_line = lines.lines().last().unwrap();

        for command in ["run job.toml", "check job.toml"] {
            assert_contains_all(&workspace.run_command(command, 2).stderr, &[&location, faulty_line, advice]);
        }
    }

    assert_eq!(site.request_count(), 0);
    assert!(!workspace.path(".engine").exists());
}

#[test]
fn all_mistakes_are_reported_together() {
    let workspace = Workspace::empty();
    // Lines 1, 3 and 6 are wrong, and there is no seed.
    let config =
        "nmae = 'x'\n[retry]\nmax_backoff = 'later'\n[[plugin]]\npath = 'builtin:select'\nconfig.fields.a = '>>'";
    workspace.write("job.toml", config);

    let stderr = workspace.run_command("check job.toml --set rate.burst=0", 2).stderr;

    assert_contains_all(&stderr, &["job.toml:1:", "job.toml:3:", "job.toml:6:", "rate.burst = 0", "nowhere to start"]);
    assert_contains_all(&workspace.run_command("run missing.toml", 2).stderr, &["missing.toml", "engine init"]);
}

#[test]
fn an_error_never_shows_a_secret_on_its_line() {
    let workspace = Workspace::empty();
    let secrets = "headers.X-Key = 'hunter2', proxies = ['http://me:hunter2@p.example']";

    // The first mistake is a bad value, and the second is a syntax error.
    for mistake in ["timeout = 'soon'", "timeout ="] {
        workspace.write("job.toml", format!("http = {{ {secrets}, {mistake} }}"));

        let stderr = workspace.run_command("check job.toml", 2).stderr;

        assert_contains_all(&stderr, &["timeout"]);
        assert!(!stderr.contains("hunter2"), "{stderr}");
    }
}

#[test]
fn flags_override_the_file() {
    let site_in_file = Site::from_pages(&[("/", &[])]);
    let site_in_flag = Site::from_pages(&[("/", &["/a"]), ("/a", &["/b"])]);
    let workspace = Workspace::new(&site_in_file.url("/"), json!({}));
    let overrides = "--set crawl.max_depth=1 --set http.user_agent=Bot/1 --set output.0.path=other.jsonl";

    workspace.run_command(&format!("run job.toml --seed {} {overrides}", site_in_flag.url("/")), 0);

    assert_eq!(site_in_file.request_count(), 0);
    assert_eq!(site_in_flag.fetched(), ["/", "/a"]);
    assert_eq!(site_in_flag.requests()[0].header("user-agent"), Some("Bot/1"));
    assert_eq!(workspace.read("other.jsonl").lines().count(), 2);
    assert_contains_all(&workspace.run_command("run job.toml --set output.5.path=x", 2).stderr, &["no entry `5`"]);
}

#[test]
fn a_config_is_read_in_windows_encodings_and_its_paths_are_relative_to_its_folder() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::empty();
    fs::create_dir(workspace.path("jobs")).unwrap();
    let config = format!(
        "# Café\r\n\
         crawl.seeds = '{}'\r\n\
         [[plugin]]\r\n\
         path = 'builtin:select'\r\n\
         config.fields.'coût' = 'title'\r\n\
         [[output]]\r\n\
         path = 'out.jsonl'",
        site.url("/")
    );
    let with_byte_order_mark = format!("\u{feff}{config}");
    let utf_8 = with_byte_order_mark.as_bytes();
    let utf_16: Vec<u8> = with_byte_order_mark.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let (windows_1252, _, _) = encoding_rs::WINDOWS_1252.encode(&config);

    for bytes in [utf_8, &utf_16, &windows_1252] {
        workspace.write("jobs/shop.toml", bytes);
        workspace.run_command("run jobs/shop.toml", 0);
        assert_contains_all(&workspace.read("jobs/out.jsonl"), &["{\"coût\":\"/\""]);
    }

    assert!(workspace.path("jobs/.engine/shop").is_dir());
}

#[test]
fn pasted_no_break_spaces_are_accepted_and_numbers_may_come_from_the_environment() {
    let site = Site::from_pages(&[("/", &["/a"])]);
    let workspace = Workspace::empty();
    // U+00A0 is the no-break space, which comes with text that is copied from a web page.
    let crawl =
        format!("[crawl]\n\u{a0}seeds\u{a0}= '{}'\nmax_pages =\u{a0}'${{PAGES}}'\nrobots = 'False'", site.url("/"));
    let plugin = "[[plugin]]\npath = 'builtin:select'\nconfig = { kind = 'a\u{a0}b', fields.title = 'title' }";
    workspace.write("job.toml", format!("{crawl}\n{plugin}"));

    let stdout = workspace.start_with_setup("export PAGES=1", "run job.toml").expect(0).stdout;

    // Inside a string, the no-break space is kept.
    assert_contains_all(&stdout, &["\"a\u{a0}b\""]);
    // Neither robots.txt nor the second page was requested.
    assert_eq!(site.request_count(), 1);
}

#[test]
fn an_interval_that_could_be_minutes_or_months_is_refused() {
    let site = Site::from_pages(&[("/", &[])]);
    let workspace = Workspace::new(&site.url("/"), json!({}));

    let stderr = workspace.run_command("run job.toml --every 1M", 2).stderr;

    assert_contains_all(&stderr, &["ambiguous", "m for minutes", "30d"]);
    assert_eq!(site.request_count(), 0);
}
