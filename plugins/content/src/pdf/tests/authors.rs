//! Grids of authors on a first page.

use super::sample::{Sample, line};

const AUTHORS: [[&str; 3]; 4] = [
    ["Ann Lee", "University of the Sea", "ann@a.example"],
    ["Bo Chen", "Tide Works", "bo@b.example"],
    ["Cy de Vries", "Moon Institute", "cy@c.example"],
    ["Di Roy", "Harbour Office of Cork", "di@d.example"],
];

/// Returns one line of one author, in a grid that is two cells wide.
fn cell_line(author: usize, row: usize, is_centred: bool) -> String {
    let text = AUTHORS[author][row];
    let shift = if is_centred { 3 * text.len() } else { 0 };
    let x = 180 + 200 * (author % 2) - shift;
    let y = 640 - 50 * (author / 2) - 12 * row;
    line("M", 10, x as u32, y as u32, text)
}

#[test]
fn each_author_in_a_grid_is_one_paragraph_however_the_grid_is_aligned_and_drawn() {
    let expected = AUTHORS.map(|lines| lines.join("\n")).join("\n\n");
    for is_centred in [true, false] {
        let by_cell: Vec<String> = (0..12).map(|index| cell_line(index / 3, index % 3, is_centred)).collect();
        let by_row: Vec<String> = (0..12).map(|index| cell_line(index % 4, index / 4, is_centred)).collect();

        assert_eq!(Sample::page(&by_cell).read().unwrap().text, expected);
        assert_eq!(Sample::page(&by_row).read().unwrap().text, expected);
    }
}

#[test]
fn a_table_of_names_and_addresses_stays_a_table() {
    let rows = [(600, "Full name", "Mail to"), (588, "Ann Lee", "a@a.example"), (576, "Bo Chen", "b@b.example")];
    let mut lines = Vec::new();
    for (y, name, address) in rows {
        lines.extend([line("R", 10, 100, y, name), line("R", 10, 200, y, address)]);
    }

    assert!(Sample::page(&lines).markdown().starts_with("| Full name | Mail to |"));
}
