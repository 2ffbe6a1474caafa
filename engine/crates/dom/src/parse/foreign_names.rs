//! The names in SVG and MathML that are not all in lower case, or that have a namespace. The lists are the standard's.

use crate::tree::Namespace;

/// In the order of their lower-case forms.
#[rustfmt::skip]
const SVG_ELEMENTS: &[&str] = &[
    "altGlyph", "altGlyphDef", "altGlyphItem", "animateColor", "animateMotion", "animateTransform", "clipPath",
    "feBlend", "feColorMatrix", "feComponentTransfer", "feComposite", "feConvolveMatrix", "feDiffuseLighting",
    "feDisplacementMap", "feDistantLight", "feDropShadow", "feFlood", "feFuncA", "feFuncB", "feFuncG", "feFuncR",
    "feGaussianBlur", "feImage", "feMerge", "feMergeNode", "feMorphology", "feOffset", "fePointLight",
    "feSpecularLighting", "feSpotLight", "feTile", "feTurbulence", "foreignObject", "glyphRef", "linearGradient",
    "radialGradient", "textPath",
];

/// In the order of their lower-case forms.
#[rustfmt::skip]
const SVG_ATTRIBUTES: &[&str] = &[
    "attributeName", "attributeType", "baseFrequency", "baseProfile", "calcMode", "clipPathUnits", "diffuseConstant",
    "edgeMode", "filterUnits", "glyphRef", "gradientTransform", "gradientUnits", "kernelMatrix", "kernelUnitLength",
    "keyPoints", "keySplines", "keyTimes", "lengthAdjust", "limitingConeAngle", "markerHeight", "markerUnits",
    "markerWidth", "maskContentUnits", "maskUnits", "numOctaves", "pathLength", "patternContentUnits",
    "patternTransform", "patternUnits", "pointsAtX", "pointsAtY", "pointsAtZ", "preserveAlpha", "preserveAspectRatio",
    "primitiveUnits", "refX", "refY", "repeatCount", "repeatDur", "requiredExtensions", "requiredFeatures",
    "specularConstant", "specularExponent", "spreadMethod", "startOffset", "stdDeviation", "stitchTiles",
    "surfaceScale", "systemLanguage", "tableValues", "targetX", "targetY", "textLength", "viewBox", "viewTarget",
    "xChannelSelector", "yChannelSelector", "zoomAndPan",
];

const MATHML_ATTRIBUTES: &[&str] = &["definitionURL"];

/// Returns the proper spelling of an element's name, if that is not in lower case.
pub fn element_name(namespace: Namespace, lowercase_name: &str) -> Option<&'static str> {
    if namespace == Namespace::Svg { find(SVG_ELEMENTS, lowercase_name) } else { None }
}

/// Returns the proper spelling of an attribute's name, if that is not in lower case. `namespace` is the element's.
pub fn attribute_name(namespace: Namespace, lowercase_name: &str) -> Option<&'static str> {
    let names = if namespace == Namespace::Svg { SVG_ATTRIBUTES } else { MATHML_ATTRIBUTES };
    find(names, lowercase_name)
}

/// Returns whether an attribute with this name is in a namespace when it is on an SVG or a MathML element.
pub fn is_namespaced_attribute(name: &str) -> bool {
    if let Some(local_name) = name.strip_prefix("xlink:") {
        return matches!(local_name, "actuate" | "arcrole" | "href" | "role" | "show" | "title" | "type");
    }
    matches!(name, "xml:lang" | "xml:space" | "xmlns" | "xmlns:xlink")
}

fn find(names: &[&'static str], lowercase_name: &str) -> Option<&'static str> {
    let compare = |name: &&str| name.bytes().map(|byte| byte.to_ascii_lowercase()).cmp(lowercase_name.bytes());
    let index = names.binary_search_by(compare).ok()?;
    Some(names[index])
}
