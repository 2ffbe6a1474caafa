//! Writes MathML as TeX, for a formula that does not come with its TeX source.

use crate::tree::Tree;

/// Returns the TeX for a MathML element.
pub fn to_tex(tree: &Tree, index: usize) -> String {
    let node = &tree[index];
    let elements = || tree.children(index).filter(|&child| !tree[child].is_text());
    let parts = || elements().map(|child| to_tex(tree, child)).collect::<Vec<_>>();
    match node.tag {
        "annotation" | "annotation-xml" | "mphantom" => String::new(),
        "mi" | "mn" | "mo" => escape(&tree.text(index)),
        "mtext" | "ms" => format!("\\text{{{}}}", escape(&tree.text(index))),
        "mspace" => "\\,".to_owned(),
        "msqrt" => format!("\\sqrt{{{}}}", parts().concat()),
        "mfenced" => {
            let bracket = |name, default| escape(node.attr(name).unwrap_or(default));
            [bracket("open", "("), parts().join(","), bracket("close", ")")].concat()
        }
        "mtable" => format!("\\begin{{matrix}}{}\\end{{matrix}}", parts().join(" \\\\ ")),
        "mtr" => parts().join(" & "),
        tag => match (tag, &parts()[..]) {
            ("msup", [base, power]) => format!("{}^{}", group(base), group(power)),
            ("msub" | "munder", [base, index]) => format!("{}_{}", group(base), group(index)),
            ("msubsup" | "munderover", [base, low, high]) => format!("{}_{}^{}", group(base), group(low), group(high)),
            ("mover", [base, above]) => format!("\\overset{{{above}}}{{{base}}}"),
            ("mfrac", [numerator, denominator]) => format!("\\frac{{{numerator}}}{{{denominator}}}"),
            ("mroot", [base, degree]) => format!("\\sqrt[{degree}]{{{base}}}"),
            (_, []) => escape(&tree.text(index)),
            (_, parts) => parts.concat(),
        },
    }
}

/// Puts braces around anything but a single character.
fn group(tex: &str) -> String {
    if tex.chars().count() == 1 { tex.to_owned() } else { format!("{{{tex}}}") }
}

fn escape(text: &str) -> String {
    let mut tex = String::new();
    for c in text.chars() {
        match c {
            '{' | '}' | '#' | '$' | '%' | '&' | '_' => tex.extend(['\\', c]),
            '\\' => tex.push_str("\\backslash "),
            // These invisible operators mean that a function is applied, or that two factors are multiplied.
            '\u{2061}'..='\u{2064}' => tex.push(' '),
            _ => tex.push(c),
        }
    }
    tex
}
