//! Lists a JavaScript module's imports and exports, and replaces their syntax with spaces. What is left is the body of
//! a function, in which every line keeps its number.

use oxc_allocator::Allocator;
use oxc_ast::ast::{ExportDefaultDeclarationKind, Statement};
use oxc_span::{GetSpan, SourceType, Span};
use oxc_syntax::module_record::{
    ExportEntry, ExportExportName, ExportImportName, ExportLocalName, ImportEntry, ImportImportName, ModuleRecord,
};
use serde::Serialize;

use crate::typescript::Position;
use crate::{SyntaxError, parse};

/// The variable that holds a default export which has no name of its own.
const DEFAULT_VARIABLE: &str = "$default";

/// One file of a script.
#[derive(Serialize)]
pub struct Module {
    code: String,
    /// The files that it imports, as they are written and in order.
    specifiers: Vec<String>,
    links: Links,
    /// Where the code's tokens are in the file. It is empty if they have not moved.
    pub positions: Vec<Position>,
}

/// How a module's names refer to those of others. `plugins/script/modules.js` reads this.
#[derive(Default, Serialize)]
struct Links {
    imports: Vec<Import>,
    exports: Vec<Export>,
    /// The names that it exports from other modules.
    forwarded: Vec<Import>,
    /// The specifiers in each `export * from`.
    stars: Vec<String>,
}

/// A name for one export of another module.
#[derive(Serialize)]
struct Import {
    name: String,
    specifier: String,
    /// The name in the other module, or `None` for that module as a whole.
    original: Option<String>,
}

/// A name under which one of the module's own variables is exported.
#[derive(Serialize)]
struct Export {
    name: String,
    variable: String,
}

/// Reads a module, or a plain script.
pub fn read(source: &str) -> Result<Module, SyntaxError> {
    let allocator = Allocator::default();
    let parsed = parse(&allocator, source, SourceType::unambiguous())?;

    let mut code = Code { source, text: String::new(), position: 0 };
    let mut specifiers = Vec::new();
    // A `#!` line is allowed only at the very start, which the interpreter may fill with something else.
    if let Some(hashbang) = &parsed.program.hashbang {
        code.replace(hashbang.span, "");
    }
    for statement in &parsed.program.body {
        specifiers.extend(specifier_of(statement));
        code.remove_module_syntax(statement);
    }
    code.copy_up_to(source.len());
    Ok(Module { code: code.text, specifiers, links: links(&parsed.module_record), positions: Vec::new() })
}

/// Returns the file that a statement imports from or exports from, if any.
fn specifier_of(statement: &Statement) -> Option<String> {
    let literal = match statement {
        Statement::ImportDeclaration(declaration) => &declaration.source,
        Statement::ExportAllDeclaration(declaration) => &declaration.source,
        Statement::ExportFromDeclaration(declaration) => &declaration.source,
        _ => return None,
    };
    Some(literal.value.to_string())
}

/// A copy of the source that is being written from its start to its end.
struct Code<'a> {
    source: &'a str,
    text: String,
    /// How much of the source has been copied or replaced.
    position: usize,
}

impl Code<'_> {
    fn copy_up_to(&mut self, end: usize) {
        self.text.push_str(&self.source[self.position..end]);
        self.position = end;
    }

    /// Writes `replacement` in place of a span, and fills the rest of the span with spaces and its own line breaks.
    fn replace(&mut self, span: Span, replacement: &str) {
        self.copy_up_to(span.start as usize);
        self.text.push_str(replacement);
        for (index, character) in span.source_text(self.source).chars().enumerate() {
            if character == '\n' {
                self.text.push('\n');
            } else if index >= replacement.len() {
                self.text.push(' ');
            }
        }
        self.position = span.end as usize;
    }

    /// Removes a top-level statement's `import` or `export`. A semicolon keeps the statements around it apart.
    fn remove_module_syntax(&mut self, statement: &Statement) {
        let span = statement.span();
        match statement {
            Statement::ExportDeclaration(export) => {
                self.replace(Span::new(span.start, export.declaration.span().start), ";");
            }
            Statement::ExportDefaultDeclaration(export) => {
                let keywords = Span::new(span.start, export.declaration.span().start);
                if has_name(&export.declaration) {
                    self.replace(keywords, ";");
                } else {
                    self.replace(keywords, &format!("var {DEFAULT_VARIABLE} ="));
                    self.copy_up_to(span.end as usize);
                    self.text.push(';');
                }
            }
            _ if statement.is_module_declaration() => self.replace(span, ";"),
            _ => {}
        }
    }
}

fn has_name(declaration: &ExportDefaultDeclarationKind) -> bool {
    match declaration {
        ExportDefaultDeclarationKind::FunctionDeclaration(function) => function.id.is_some(),
        ExportDefaultDeclarationKind::ClassDeclaration(class) => class.id.is_some(),
        _ => false,
    }
}

fn links(record: &ModuleRecord) -> Links {
    let mut links = Links::default();
    for entry in &record.import_entries {
        let original = match &entry.import_name {
            ImportImportName::Name(name) => Some(name.name.to_string()),
            ImportImportName::Default(_) => Some("default".to_owned()),
            ImportImportName::NamespaceObject => None,
        };
        let name = entry.local_name.name.to_string();
        links.imports.push(Import { name, specifier: entry.module_request.name.to_string(), original });
    }
    for entry in &record.local_export_entries {
        let variable = match &entry.local_name {
            ExportLocalName::Name(name) => name.name.to_string(),
            ExportLocalName::Default(_) | ExportLocalName::Null => DEFAULT_VARIABLE.to_owned(),
        };
        links.exports.push(Export { name: exported_name(entry), variable });
    }
    for entry in &record.indirect_export_entries {
        links.forwarded.push(forwarded(entry, &links.imports, record));
    }
    links.stars = record.star_export_entries.iter().map(specifier).collect();
    links
}

/// Describes an export of something that another module defines.
fn forwarded(entry: &ExportEntry, imports: &[Import], record: &ModuleRecord) -> Import {
    let mut original = match &entry.import_name {
        ExportImportName::Name(name) => Some(name.name.to_string()),
        _ => None,
    };
    // For `import a from "b"; export { a }`, the parser gives the local name in place of `default`.
    let is_for_default = |(import, parsed): (&Import, &ImportEntry)| {
        parsed.import_name.is_default()
            && parsed.statement_span == entry.statement_span
            && Some(&import.name) == original.as_ref()
    };
    if imports.iter().zip(&record.import_entries).any(is_for_default) {
        original = Some("default".to_owned());
    }
    Import { name: exported_name(entry), specifier: specifier(entry), original }
}

fn exported_name(entry: &ExportEntry) -> String {
    match &entry.export_name {
        ExportExportName::Name(name) => name.name.to_string(),
        ExportExportName::Default(_) | ExportExportName::Null => "default".to_owned(),
    }
}

fn specifier(entry: &ExportEntry) -> String {
    entry.module_request.as_ref().map(|request| request.name.to_string()).unwrap_or_default()
}
