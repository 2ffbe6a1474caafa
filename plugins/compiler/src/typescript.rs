//! Turns TypeScript into JavaScript, and notes where each part of the result came from. Types are not checked.

use std::path::Path;

use oxc_allocator::Allocator;
use oxc_codegen::{Codegen, CodegenOptions};
use oxc_semantic::SemanticBuilder;
use oxc_span::SourceType;
use oxc_transformer::{TransformOptions, Transformer};

use crate::{SyntaxError, check, parse};

/// The line and column of a token in the JavaScript, and then its line and column in the TypeScript, counted from 0.
pub type Position = [u32; 4];

/// The JavaScript for a TypeScript file.
pub struct JavaScript {
    /// The code, which is still a module.
    pub code: String,
    /// The position of each token, in order.
    pub positions: Vec<Position>,
}

/// Removes the types, and rewrites enums, namespaces and parameter properties. It leaves all other syntax as it is.
pub fn to_javascript(source: &str) -> Result<JavaScript, SyntaxError> {
    let path = Path::new("script.ts");
    let allocator = Allocator::default();
    let mut program = parse(&allocator, source, SourceType::ts())?.program;

    let analysed = SemanticBuilder::new().with_enum_eval(true).build(&program);
    check(&analysed.diagnostics, source)?;
    let scoping = analysed.semantic.into_scoping();
    let transformer = Transformer::new(&allocator, path, &TransformOptions::default());
    check(&transformer.build_with_scoping(scoping, &mut program).diagnostics, source)?;

    let options = CodegenOptions { source_map_path: Some(path.to_owned()), ..CodegenOptions::default() };
    let generated = Codegen::new().with_options(options).build(&program);
    let mut positions = Vec::new();
    for token in generated.map.iter().flat_map(|map| map.get_tokens()) {
        positions.push([token.get_dst_line(), token.get_dst_col(), token.get_src_line(), token.get_src_col()]);
    }
    Ok(JavaScript { code: generated.code, positions })
}
