//! Finds the language that a block of code is marked with. Each highlighter has its own way to say it.

use crate::tree::{Node, Tree};

/// The attributes whose value is always a language's name.
const ATTRIBUTES: [&str; 5] =
    ["data-lang", "data-language", "data-code-language", "data-enlighter-language", "language"];
/// What comes before a name in a class that always names a language.
const PREFIXES: [&str; 6] =
    ["language-", "lang-", "lang:", "highlight-source-", "highlight-text-", "mw-highlight-lang-"];
/// What comes before a name in a class that may mean something else.
const AMBIGUOUS_PREFIXES: [&str; 2] = ["highlight-", "src-"];
/// The classes of wrappers that have a language's name as a further class.
const WRAPPER_CLASSES: [&str; 5] = ["highlight", "syntaxhighlighter", "code", "sourceCode", "codehilite"];
/// Words that stand where a language's name would, but name none.
const NOT_LANGUAGES: [&str; 5] = ["default", "none", "undefined", "generic", "en"];
/// Where a word could also mean something else, it must be one of these.
const WELL_KNOWN: &str = "bash c clojure cmake console cpp c++ cs csharp css dart diff docker dockerfile elixir elisp \
    emacs-lisp erlang fortran go golang graphql groovy haskell html http ini java javascript js json jsx julia kotlin \
    latex lisp lua makefile markdown matlab nginx nix objectivec ocaml perl php powershell protobuf py pycon python \
    python3 r rb rst ruby rust scala scheme scss sh shell sql swift terraform toml ts tsx typescript vim xml yaml yml \
    zig zsh";
/// The language is looked for on this many nodes from the block's element onward, and on as many ancestors.
const MAX_NODES_SEARCHED: usize = 4;

/// Returns the language that a block, the elements that it starts with, or its wrappers are marked with.
pub fn find<'a>(tree: &Tree<'a>, index: usize) -> Option<&'a str> {
    let inner_code = tree.span(index).filter(|&inner| tree[inner].tag == "code").take(2);
    let own: Vec<&Node> = inner_code.chain(tree.span(index).take(MAX_NODES_SEARCHED)).map(|own| &tree[own]).collect();
    // An ancestor with other content, such as `<body class="lang-de">`, is marked with the language of the prose.
    let is_prose = |node: &Node| node.tag == "p" || node.heading_level().is_some();
    let is_wrapper = |&ancestor: &usize| {
        tree[ancestor].tag != "body" && !tree.children(ancestor).take(20).any(|child| is_prose(&tree[child]))
    };
    let wrappers = tree.self_and_ancestors(index).skip(1).take(MAX_NODES_SEARCHED).take_while(is_wrapper);
    let nodes: Vec<&Node> = own.into_iter().chain(wrappers.map(|wrapper| &tree[wrapper])).collect();

    nodes.iter().find_map(|node| stated(node)).or_else(|| nodes.iter().find_map(|node| well_known(node)))
}

fn stated<'a>(node: &Node<'a>) -> Option<&'a str> {
    let in_attributes = ATTRIBUTES.into_iter().filter_map(|name| node.attr(name));
    let in_classes = node.classes().filter_map(|class| PREFIXES.iter().find_map(|prefix| class.strip_prefix(prefix)));
    let after_brush = node.attr("class").and_then(|classes| classes.split_once("brush:"));
    let brush = after_brush.and_then(|(_, settings)| settings.trim_start().split([' ', ';']).next());

    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+#._-".contains(c);
    let is_name = |name: &&str| !name.is_empty() && name.chars().all(is_allowed) && !NOT_LANGUAGES.contains(name);
    in_attributes.chain(in_classes).chain(brush).find(is_name)
}

fn well_known<'a>(node: &Node<'a>) -> Option<&'a str> {
    let may_have_bare_name = matches!(node.tag, "pre" | "code") || node.has_class(&WRAPPER_CLASSES);
    let in_classes = node.classes().filter_map(|class| {
        let after_prefix = AMBIGUOUS_PREFIXES.iter().find_map(|prefix| class.strip_prefix(prefix));
        after_prefix.or(may_have_bare_name.then_some(class))
    });
    let mut names = in_classes.chain(node.attr("lang").filter(|_| may_have_bare_name));
    names.find(|name| WELL_KNOWN.split(' ').any(|known| known.eq_ignore_ascii_case(name)))
}
