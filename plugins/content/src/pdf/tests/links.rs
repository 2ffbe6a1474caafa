//! Links, and URLs and paths that are broken at the end of a line.

use super::sample::{Sample, line};

/// Returns a page with these instructions, on which each area links to a URL.
fn linked(instructions: &[String], links: &[(&str, &str)]) -> Sample {
    let annotations: Vec<String> =
        links.iter().map(|(area, url)| format!("<< /Subtype /Link {area} /A << /S /URI /URI ({url}) >> >>")).collect();
    Sample { page_entries: format!("/Annots [{}]", annotations.join(" ")), ..Sample::page(instructions) }
}

#[test]
fn a_link_covers_the_words_under_it_however_the_page_is_turned() {
    for angle in [0, 90, 180, 270] {
        let links = [("/Rect [123 598 184 610]", "../t.html")];
        let mut sample = linked(&[line("M", 10, 100, 600, "See the tables now.")], &links);
        sample.page_entries += &format!(" /Rotate {angle}");

        assert_eq!(sample.markdown(), "See [the tables](https://a.example/t.html) now.", "{angle}");
    }
}

#[test]
fn a_link_that_runs_over_two_lines_is_one_link() {
    let lines = [line("M", 10, 100, 600, "- Sailors read the ta-"), line("M", 10, 112, 588, "bles every day.")];
    let corners = "/QuadPoints [189 610 233 610 189 598 233 598 111 597 136 597 111 586 136 586]";
    let sample = linked(&lines, &[(&format!("/Rect [111 586 233 610] {corners}"), "https://b.example/")]);

    assert_eq!(sample.markdown(), "- Sailors read [the tables](https://b.example/) every day.");
    assert_eq!(sample.read().unwrap().text, "Sailors read the tables every day.");
}

#[test]
fn a_cell_of_a_table_keeps_its_link_and_a_script_is_no_link() {
    let mut lines = Vec::new();
    for (y, port, rise) in [(600, "Port", "Rise"), (580, "Brest", "6"), (560, "Cork", "4")] {
        lines.extend([line("R", 10, 100, y, port), line("R", 10, 200, y, rise)]);
    }
    let links = [("/Rect [99 578 150 590]", "https://b.example/"), ("/Rect [99 558 150 570]", "javascript:go")];

    let expected = "| Port | Rise |\n| --- | --- |\n| [Brest](https://b.example/) | 6 |\n| Cork | 4 |";
    assert_eq!(linked(&lines, &links).markdown(), expected);
}

/// Returns two lines of one paragraph. The first ends in `start`, which is in the font `font`.
fn broken(font: &str, start: &str, end: &str) -> [String; 2] {
    let words = "BT /R 10 Tf 72 600 Td (The tables for all ports are kept in ) Tj";
    [format!("{words} /{font} 10 Tf ({start}) Tj ET\n"), line("R", 10, 72, 588, &format!("{end} each year."))]
}

fn assert_has(sample: &Sample, expected: &str) {
    let text = sample.read().unwrap().text;
    assert!(text.contains(expected), "{text}");
}

#[test]
fn an_address_that_is_broken_at_the_end_of_a_line_is_joined() {
    for (start, end) in [
        ("/usr/share/", "doc/tides"),
        ("/usr/", "local"),
        ("debian/", "rules,"),
        ("and/", "or"),
        ("https:", "//b.example/"),
        ("https://b.example/", "tides"),
        ("https://www.", "b.example"),
        ("https://b.example/high-", "water"),
    ] {
        assert_has(&Sample::page(&broken("R", start, end)), &format!("{start}{end}"));
    }
}

#[test]
fn a_whole_address_at_the_end_of_a_line_keeps_the_space_after_it() {
    for (font, start, end) in [
        ("R", "https://b.example/", "and"),
        ("R", "/etc/tides/", "directory"),
        ("R", "/etc/tides/", "/var/tides"),
        ("R", "high /", "low"),
        ("M", "/etc/tides/", "once"),
    ] {
        assert_has(&Sample::page(&broken(font, start, end)), &format!("{start} {end}"));
    }
}

#[test]
fn the_target_of_a_link_shows_where_its_address_ends() {
    let lines = broken("R", "https://b.example/", "in");
    let links =
        [("/Rect [226 598 400 610]", "https://b.example/in"), ("/Rect [71 586 80 597]", "https://b.example/in")];
    assert_has(&linked(&lines, &links), "https://b.example/in each");

    let lines = broken("R", "https://b.example/", "once");
    assert_has(&linked(&lines, &[("/Rect [226 598 400 610]", "https://b.example/")]), "https://b.example/ once");
}

#[test]
fn a_hyphen_that_only_breaks_a_url_is_dropped() {
    assert_has(&Sample::page(&broken("R", "https://b.example/-", "tides")), "https://b.example/tides");

    let links = [("/Rect [226 598 400 610]", "https://b.example/tables")];
    assert_has(&linked(&broken("R", "https://b.example/ta-", "bles"), &links), "https://b.example/tables");
}
