//! Which lines are headings, and at which level.

use super::sample::{Sample, line};

/// Returns a page on which each of these bold lines, with its size, has a sentence under it.
fn sections(headings: &[(u32, &str)]) -> Sample {
    let mut instructions = Vec::new();
    let mut y = 640;
    for (size, text) in headings {
        instructions.push(line("B", *size, 72, y, text));
        instructions.push(line("R", 10, 72, y - 22, "The sea rises and falls about twice in each day of the year."));
        y -= 60;
    }
    Sample::page(&instructions)
}

fn headings_of(sample: &Sample) -> Vec<String> {
    sample.markdown().lines().filter(|line| line.starts_with('#')).map(str::to_owned).collect()
}

#[test]
fn captions_and_labels_are_not_headings() {
    for label in ["Note", "WARNING", "Hinweis", "Figure 3", "Fig. 2b Tides", "Table A.1: Ports", "TABLE IV", "Lemma 2"]
    {
        for size in [10, 12] {
            let sample = sections(&[(14, "Causes"), (size, label)]);

            assert_eq!(headings_of(&sample), ["# Causes"], "{label}");
            assert!(sample.markdown().contains(label));
        }
    }
}

#[test]
fn a_heading_may_start_with_the_word_of_a_label() {
    for heading in ["Table of contents", "Notes", "See Also", "Note on the text", "Figure skating", "Table I made"] {
        assert_eq!(headings_of(&sections(&[(10, heading)])), [format!("# {heading}")]);
    }
}

#[test]
fn the_number_above_the_name_of_a_chapter_is_not_a_heading() {
    let mut sample = sections(&[(20, "Causes")]);
    sample.pages[0] += &line("B", 16, 72, 690, "Chapter 1");

    assert_eq!(headings_of(&sample), ["# Causes"]);
    assert_eq!(headings_of(&sections(&[(16, "Chapter 1"), (12, "Causes")])), ["# Chapter 1", "## Causes"]);
}

#[test]
fn bookmarked_sections_are_one_level_below_the_title() {
    let mut sample = sections(&[(20, "Tides"), (14, "Causes"), (12, "The moon")]);
    sample.catalog_entries = "/Outlines << /First 4 0 R >>".to_owned();
    sample.objects = vec![b"<< /Title (Causes) /First 5 0 R >>".to_vec(), b"<< /Title (The moon) >>".to_vec()];

    assert_eq!(headings_of(&sample), ["# Tides", "## Causes", "### The moon"]);
}

#[test]
fn a_heading_that_looks_like_the_others_is_the_title_only_if_the_properties_name_it() {
    let mut sample = sections(&[(14, "Tides"), (14, "Causes")]);
    assert_eq!(headings_of(&sample), ["# Tides", "# Causes"]);

    sample.title = "Tides";
    assert_eq!(headings_of(&sample), ["# Tides", "## Causes"]);
}

#[test]
fn a_cover_gives_the_title_and_no_other_heading() {
    let mut sample = Sample::page(&[line("B", 18, 72, 600, "Tides"), line("B", 14, 72, 500, "A. Lee")]);
    sample.pages.extend(sections(&[(20, "Causes"), (14, "The moon")]).pages);
    sample.pages.extend(sections(&[(20, "Effects")]).pages);

    assert_eq!(headings_of(&sample), ["# Tides", "## Causes", "### The moon", "## Effects"]);
}

#[test]
fn a_small_bold_line_is_a_heading_only_if_it_has_a_number() {
    assert_eq!(headings_of(&sections(&[(9, "II. CAUSES"), (9, "High water")])), ["# II. CAUSES"]);
}

#[test]
fn an_entry_in_a_table_of_contents_is_no_heading_however_few_its_dots() {
    assert_eq!(headings_of(&sections(&[(14, "Contents"), (12, "2 Causes . . 8")])), ["# Contents"]);
}

#[test]
fn a_numbered_heading_in_capitals_may_end_in_punctuation() {
    assert_eq!(headings_of(&sections(&[(10, "IV. PORTS, ETC."), (10, "1. Do this.")])), ["# IV. PORTS, ETC."]);
}
