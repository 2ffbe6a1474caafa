//! Tests crawls that start from a `seeds_file`. The layouts of such a file are tested in `config/seed_list/tests.rs`.

use serde_json::json;

use crate::harness::{Reply, Site, Workspace, assert_contains_all, html};

fn encode_windows_1252(text: &str) -> Vec<u8> {
    let (bytes, ..) = encoding_rs::WINDOWS_1252.encode(text);
    bytes.into_owned()
}

#[test]
fn a_list_is_read_in_any_usual_encoding_and_its_bad_lines_are_named() {
    let site = Site::from_pages(&[("/caf%C3%A9", &[]), ("/b", &[])]);
    let workspace = Workspace::new("", json!({ "crawl": { "seeds_file": "shops.csv" } }));
    // This is a spreadsheet's export, with a title, a header, a cell that is no URL, and a duplicate.
    let list = format!(
        "Boutiques à suivre;\r\n\
         \r\n\
         Nom;URL\r\n\
         Café;{0}/café\r\n\
         Thé;bientôt\r\n\
         B;\"{0}/b\"\r\n\
         Encore;{0}/b\r\n",
        site.url("")
    );
    let with_bom = format!("\u{feff}{list}");
    let utf_16: Vec<u8> = with_bom.encode_utf16().flat_map(u16::to_be_bytes).collect();

    for bytes in [with_bom.into_bytes(), utf_16, encode_windows_1252(&list)] {
        workspace.write("shops.csv", bytes);

        let stderr = workspace.run().stderr;

        assert_contains_all(&stderr, &["shops.csv:5: skipped `bientôt`"]);
        assert_eq!(workspace.titles(), ["/b", "/caf%C3%A9"]);
    }
}

#[test]
fn a_workbook_gives_the_urls_of_its_first_visible_sheet_that_has_any() {
    let proxy = Site::new(|request| html(&request.path, &[]).into());
    let config = json!({ "crawl": { "seeds_file": "stock.xlsx" }, "http": { "proxies": [proxy.url("")] } });
    let workspace = Workspace::new("", config);
    workspace.write("stock.xlsx", include_bytes!("inputs/stock.xlsx"));

    let stderr = workspace.run().stderr;

    assert_eq!(workspace.titles(), ["http://a.example/", "http://b.example/"]);
    assert!(!stderr.contains("skipped"), "{stderr}");
}

#[test]
fn a_list_with_nothing_usable_is_refused() {
    let workspace = Workspace::new("", json!({ "crawl": { "seeds_file": "urls.txt" } }));

    for (content, message) in [
        ("", "lists no URL"),
        ("no urls\nhere\n", "urls.txt:1"),
        // These bytes start a ZIP archive, such as an .xlsx file that is cut short.
        ("PK\x03\x04", "save the spreadsheet as CSV"),
    ] {
        workspace.write("urls.txt", content);
        assert_contains_all(&workspace.run_command("run job.toml", 2).stderr, &[message]);
    }
}

#[test]
fn a_listed_host_is_sent_no_configured_credentials_unless_it_is_local() {
    // The proxy answers for every host by itself, with the URL and the `X-Key` header as the title.
    let proxy = Site::new(|request| {
        let title = format!("{} {}", request.path, request.header("x-key").unwrap_or("none"));
        html(&title, &[]).into()
    });
    let config = json!({
        "crawl": { "seeds_file": "urls.txt" },
        "http": { "proxies": [proxy.url("")], "headers": { "X-Key": "k" } },
    });
    let workspace = Workspace::new("", config);
    workspace.write("urls.txt", "http://listed.example/\nhttp://listed.localhost/\n");

    workspace.run();

    assert_eq!(workspace.titles(), ["http://listed.example/ none", "http://listed.localhost/ k"]);
}

#[test]
fn a_list_of_a_million_lines_is_queued_whole() {
    let site = Site::new(|_| Reply::status(204));
    let workspace = Workspace::new("", json!({ "crawl": { "seeds_file": "urls.txt", "max_pages": 3 } }));
    let list: String = (0..1_000_000).map(|number| site.url(&format!("/{number}\n"))).collect();
    workspace.write("urls.txt", list);

    workspace.run();

    assert_eq!(site.fetched(), ["/0", "/1", "/2"]);
    assert_eq!(workspace.status("queued"), json!([999_997]));
}

#[test]
fn a_list_is_read_again_if_it_is_edited_before_a_resume_and_may_be_a_pipe() {
    let site = Site::new(|request| html(&request.path, &[]).into());
    let workspace = Workspace::new("", json!({ "crawl": { "seeds_file": "urls.txt" } }));
    workspace.write("urls.txt", site.url("/a"));
    workspace.run();
    // `--retry-failed` resumes the finished run. The list is unchanged, so nothing more is fetched.
    workspace.run_command("run job.toml --retry-failed", 0);

    // The only letters that show the encoding are far from the start.
    let list = site.url("/a\n").repeat(100_000) + &site.url("/café-crème");
    workspace.write("urls.txt", encode_windows_1252(&list));
    workspace.run_command("run job.toml --retry-failed", 0);
    assert_eq!(site.fetched(), ["/a", "/caf%C3%A9-cr%C3%A8me"]);

    // A pipe can be read only once.
    let fill_pipe = format!("rm urls.txt; mkfifo urls.txt; echo {} > urls.txt &", site.url("/piped"));
    workspace.start_with_setup(&fill_pipe, "run job.toml").expect(0);
    assert_eq!(workspace.titles(), ["/piped"]);
}
