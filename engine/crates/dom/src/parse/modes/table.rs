//! The rules in a table and in its parts. They supply missing tags, and move misplaced content in front of the table.
//! A rule with an empty body ignores its token.

use crate::parse::builder::{Builder, Mode};
use crate::parse::open_elements::Scope;
use crate::parse::token::Kind::{Comment, End, Start, Text, Whitespace};
use crate::parse::token::Token;
use crate::tag::Tag::{self, *};
use crate::tree::Span;

fn is_section(tag: Tag) -> bool {
    matches!(tag, Tbody | Tfoot | Thead)
}

fn is_table_part(tag: Tag) -> bool {
    is_section(tag) || matches!(tag, Caption | Col | Colgroup | Td | Th | Tr)
}

impl Builder {
    pub(super) fn in_table(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Text, _) => self.text_in_table(token),
            (Comment, _) => self.insert_comment(token),
            (Start, tag) if is_table_part(tag) => self.start_table_part(token),
            (Start | End, Table) => {
                if self.open.close_in_scope(Table, Scope::Table) {
                    self.reset_mode();
                    if token.kind == Start {
                        self.dispatch(token);
                    }
                }
            }
            (End, tag) if is_table_part(tag) || matches!(tag, Body | Html) => {}
            (Start, Style | Script) | (Start | End, Template) => self.in_head(token),
            (Start, Input) if self.is_hidden_input(token) => _ = self.insert_empty_element(token),
            (Start, Form) => {
                if self.form.is_none() && !self.open.has(Template) {
                    let form = self.insert_empty_element(token);
                    self.form = Some(form);
                    self.dom.begin_form_extent(form);
                }
            }
            _ => self.foster_parent(token),
        }
    }

    /// Handles the start tag of a part of a table, which comes directly inside the `table` element.
    fn start_table_part(&mut self, token: Token) {
        self.close_inside(|tag| tag == Table);
        match token.tag {
            Caption => {
                self.add_formatting_marker();
                self.open_in_mode(Mode::InCaption, token);
            }
            Colgroup => self.open_in_mode(Mode::InColumnGroup, token),
            Col => {
                self.open_implied_element(Colgroup);
                self.reprocess_in(Mode::InColumnGroup, token);
            }
            Tbody | Tfoot | Thead => self.open_in_mode(Mode::InTableBody, token),
            _ => {
                self.open_implied_element(Tbody);
                self.reprocess_in(Mode::InTableBody, token);
            }
        }
    }

    fn text_in_table(&mut self, token: Token) {
        if matches!(self.open.current().tag, Table | Tbody | Tfoot | Thead | Tr) {
            let text = self.without_nuls(token.text);
            if !text.is_empty() {
                self.table_text.push(text);
            }
        } else {
            self.foster_parent(token);
        }
    }

    /// Inserts the text that has been held back. It stays in the table only if all of it is white space.
    pub(super) fn insert_table_text(&mut self) {
        let is_whitespace = self.table_text.iter().all(|&text| self.is_whitespace(text));
        let mut texts: Vec<Span> = std::mem::take(&mut self.table_text);
        for text in texts.drain(..) {
            if is_whitespace { self.insert_text(text) } else { self.foster_parent(Token::new(Text, text)) }
        }
        // The empty list keeps its memory for the next text.
        self.table_text = texts;
    }

    pub(super) fn in_caption(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (End, Caption) => _ = self.close_caption(),
            (kind, tag) if (kind == Start && is_table_part(tag)) || (kind == End && tag == Table) => {
                if self.close_caption() {
                    self.dispatch(token);
                }
            }
            (End, tag) if is_table_part(tag) || matches!(tag, Body | Html) => {}
            _ => self.in_body(token),
        }
    }

    pub(super) fn in_column_group(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Whitespace | Comment, _) | (Start, Html) | (Start | End, Template) => self.in_head(token),
            (Start, Col) => _ = self.insert_empty_element(token),
            (End, Col) => {}
            // In a template, columns may come without their group.
            _ if self.open.current().tag != Colgroup => {}
            (End, Colgroup) => {
                self.open.pop();
                self.mode = Mode::InTable;
            }
            _ => {
                self.open.pop();
                self.reprocess_in(Mode::InTable, token);
            }
        }
    }

    pub(super) fn in_table_body(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Start, Tr) => {
                self.close_inside(is_section);
                self.open_in_mode(Mode::InRow, token);
            }
            (Start, Td | Th) => {
                self.close_inside(is_section);
                self.open_implied_element(Tr);
                self.reprocess_in(Mode::InRow, token);
            }
            (End, Tbody | Tfoot | Thead) => {
                if self.open.has_in_scope(token.tag, Scope::Table) {
                    self.close_section();
                }
            }
            (Start, Caption | Col | Colgroup | Tbody | Tfoot | Thead) | (End, Table) => {
                if self.open.any_in_scope(Scope::Table, |element| matches!(element.tag, Table | Tbody | Tfoot)) {
                    self.close_section();
                    self.dispatch(token);
                }
            }
            _ => self.in_table(token),
        }
    }

    pub(super) fn in_row(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (Start, Td | Th) => {
                self.close_inside(|tag| tag == Tr);
                self.open_in_mode(Mode::InCell, token);
                self.add_formatting_marker();
            }
            (End, Tr) => _ = self.close_row(),
            (End, Tbody | Tfoot | Thead) if !self.open.has_in_scope(token.tag, Scope::Table) => {}
            (Start, Caption | Col | Colgroup | Tr) | (Start | End, Tbody | Tfoot | Thead) | (End, Table) => {
                if self.close_row() {
                    self.dispatch(token);
                }
            }
            _ => self.in_table(token),
        }
    }

    pub(super) fn in_cell(&mut self, token: Token) {
        match (token.kind, token.tag) {
            (End, Td | Th | Table | Tbody | Tfoot | Thead | Tr) if !self.open.has_in_scope(token.tag, Scope::Table) => {
            }
            (End, Td | Th) => self.close_cell(),
            (End, Table | Tbody | Tfoot | Thead | Tr) => {
                self.close_cell();
                self.dispatch(token);
            }
            (Start, tag) if is_table_part(tag) => {
                if self.open.any_in_scope(Scope::Table, |element| matches!(element.tag, Td | Th)) {
                    self.close_cell();
                    self.dispatch(token);
                }
            }
            (End, Body | Caption | Col | Colgroup | Html) => {}
            _ => self.in_body(token),
        }
    }

    /// Processes a token by the rules of the body, but puts what it inserts in front of the table.
    fn foster_parent(&mut self, token: Token) {
        self.is_foster_parenting = true;
        self.in_body(token);
        self.is_foster_parenting = false;
    }

    fn open_in_mode(&mut self, mode: Mode, token: Token) {
        self.open_element(token);
        self.mode = mode;
    }

    /// Closes whatever is open inside the nearest element whose tag `is_parent` accepts, or inside a nearer template.
    fn close_inside(&mut self, is_parent: impl Fn(Tag) -> bool) {
        self.open.pop_while(|element| !is_parent(element.tag) && !matches!(element.tag, Template | Html));
    }

    /// Closes the caption if one is open, and returns whether one was.
    fn close_caption(&mut self) -> bool {
        let was_open = self.open.close_in_scope(Caption, Scope::Table);
        if was_open {
            self.clear_formatting_to_marker();
            self.mode = Mode::InTable;
        }
        was_open
    }

    fn close_section(&mut self) {
        self.close_inside(is_section);
        self.open.pop();
        self.mode = Mode::InTable;
    }

    /// Closes the row if one is open, and returns whether one was.
    fn close_row(&mut self) -> bool {
        let was_open = self.open.close_in_scope(Tr, Scope::Table);
        if was_open {
            self.mode = Mode::InTableBody;
        }
        was_open
    }

    fn close_cell(&mut self) {
        self.open.pop_through(|tag| matches!(tag, Td | Th));
        self.clear_formatting_to_marker();
        self.mode = Mode::InRow;
    }
}
