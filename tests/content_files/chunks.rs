//! Chunks of Markdown files, which the plugin takes as they are.

use serde_json::{Value, json};

use super::try_file;

fn chunks_of(markdown: &str, limit: usize) -> Vec<Value> {
    try_file("a.md", markdown, &format!(" --set config.chunk={limit}"))
}

fn texts_of(markdown: &str, limit: usize) -> Vec<String> {
    chunks_of(markdown, limit).iter().map(|chunk| chunk["text"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn each_section_starts_a_chunk_that_knows_its_headings() {
    let chunks = chunks_of("# Tides\n\n## Moon\n\nNear.\n\n## *Sun*\n\n```\n# far\n```\n", 2000);

    let found: Vec<Value> = chunks.iter().map(|it| json!([it["position"], it["headings"], it["text"]])).collect();
    assert_eq!(found[0], json!([1, ["Tides", "Moon"], "# Tides\n\n## Moon\n\nNear."]));
    assert_eq!(found[1..], [json!([2, ["Tides", "Sun"], "## *Sun*\n\n```\n# far\n```"])]);
    assert_eq!(chunks[1]["title"], "Tides");
}

#[test]
fn a_long_table_repeats_its_header_and_long_code_is_fenced_again() {
    let tables = texts_of("| a |\n| - |\n| 1 |\n| 2 |\n| 3 |", 24);
    assert_eq!(tables, ["| a |\n| - |\n| 1 |\n| 2 |", "| a |\n| - |\n| 3 |"]);
    assert_eq!(texts_of("```sh\none\ntwo\nthree\n```", 18), ["```sh\none\ntwo\n```", "```sh\nthree\n```"]);
}

#[test]
fn any_markdown_keeps_to_the_limit_and_loses_nothing() {
    let pieces = [
        "\n",
        "\n\n",
        "\n\n",
        "\n# ",
        "\n- ",
        "\n  - ",
        "\n1. ",
        "\n> ",
        "\n```\n",
        "\n    ",
        " ",
        ". ",
        "**",
        "|",
        "\n\n| h | h |\n| - | - |\n",
        "\n| ",
        "\n[^n]: ",
        "\r\n",
        "\\",
        "\t",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut markdown = String::new();
    // Each of these characters occurs once, so a lost, repeated or moved one shows.
    let mut unused = '\u{4e00}'..='\u{9fff}';
    for _ in 0..3000 {
        markdown += pieces[random.usize(..pieces.len())];
        markdown.extend(unused.by_ref().take(random.usize(..8)));
    }
    let content = |text: &str| text.chars().filter(|c| !c.is_ascii()).collect::<String>();

    for limit in [1, 9, 40, 300] {
        let texts = texts_of(&markdown, limit);

        assert!(texts.iter().all(|text| (1..=limit).contains(&text.chars().count())), "{limit}");
        // A repeated header or fence may have some of the characters, so only their first uses count.
        let mut seen = std::collections::HashSet::new();
        let first_uses: String = content(&texts.concat()).chars().filter(|&c| seen.insert(c)).collect();
        assert!(first_uses == content(&markdown), "{limit}");
    }
}
