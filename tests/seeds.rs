//! Seed lists. `config/seeds.rs` tests their layouts.

use serde_json::json;

use crate::harness::{Reply, Site, Trial, assert_has, html};

#[test]
fn a_list_is_read_in_any_usual_encoding_and_its_bad_lines_are_named() {
    let site = Site::of(&[("/caf%C3%A9", &[]), ("/b", &[])]);
    let list = format!(
        "Boutiques à suivre;\r\n\r\nNom;URL\r\nCafé;{0}/café\r\nThé;bientôt\r\nB;\"{0}/b\"\r\nEncore;{0}/b\r\n",
        site.url("")
    );
    let utf_16 = format!("\u{feff}{list}").encode_utf16().flat_map(u16::to_be_bytes).collect();
    let trial = Trial::new("", json!({ "crawl": { "seeds_file": "shops.csv" } }));
    for bytes in
        [format!("\u{feff}{list}").into_bytes(), utf_16, encoding_rs::WINDOWS_1252.encode(&list).0.into_owned()]
    {
        trial.write("shops.csv", bytes);
        assert_has(&trial.run().stderr, &["shops.csv:5: skipped `bientôt`"]);
        assert_eq!(trial.titles(), ["/b", "/caf%C3%A9"]);
    }
}

#[test]
fn a_list_with_nothing_usable_is_refused() {
    let trial = Trial::new("", json!({ "crawl": { "seeds_file": "urls.txt" } }));
    for (content, wanted) in
        [("", "lists no URL"), ("no urls\nhere\n", "urls.txt:1"), ("PK\x03\x04", "save the spreadsheet as CSV")]
    {
        trial.write("urls.txt", content);
        assert_has(&trial.engine("run job.toml", 2).stderr, &[wanted]);
    }
}

#[test]
fn a_listed_host_is_sent_no_configured_credentials_unless_it_is_local() {
    let proxy = Site::new(|hit| html(&format!("{} {}", hit.path, hit.header("x-key").unwrap_or("none")), &[]).into());
    let config = json!({ "crawl": { "seeds_file": "urls.txt" }, "http": { "proxies": [proxy.url("")], "headers": { "X-Key": "k" } } });
    let trial = Trial::new("", config);
    trial.write("urls.txt", "http://listed.example/\nhttp://listed.localhost/\n");
    trial.run();
    assert_eq!(trial.titles(), ["http://listed.example/ none", "http://listed.localhost/ k"]);
}

#[test]
fn a_list_of_a_million_lines_is_queued_whole() {
    let site = Site::new(|_| Reply::status(204));
    let trial = Trial::new("", json!({ "crawl": { "seeds_file": "urls.txt", "max_pages": 3 } }));
    trial.write("urls.txt", (0..1_000_000).map(|number| site.url(&format!("/{number}\n"))).collect::<String>());
    trial.run();
    assert_eq!(site.fetched(), ["/0", "/1", "/2"]);
    assert_eq!(trial.status("queued"), json!([999_997]));
}

#[test]
fn a_list_that_is_edited_before_a_resume_is_read_again_and_one_from_a_pipe_is_read_at_all() {
    let site = Site::new(|hit| html(&hit.path, &[]).into());
    let trial = Trial::new("", json!({ "crawl": { "seeds_file": "urls.txt" } }));
    trial.write("urls.txt", site.url("/a"));
    trial.run();
    trial.engine("run job.toml --retry-failed", 0);
    // The only letter that shows the encoding is far from the start.
    let list = format!("{}{}", site.url("/a\n").repeat(100_000), site.url("/café-crème"));
    trial.write("urls.txt", encoding_rs::WINDOWS_1252.encode(&list).0);
    trial.engine("run job.toml --retry-failed", 0);
    assert_eq!(site.fetched(), ["/a", "/caf%C3%A9-cr%C3%A8me"]);

    let fill = format!("rm urls.txt; mkfifo urls.txt; echo {} > urls.txt &", site.url("/piped"));
    trial.start_after(&fill, "run job.toml").expect(0);
    assert_eq!(trial.titles(), ["/piped"]);
}
