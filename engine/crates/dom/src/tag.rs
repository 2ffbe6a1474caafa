//! The tag names that the parser treats specially or that are very common, and the groups that they fall into.

use Tag::*;

/// Defines [`Tag`] and its two conversions from one list.
macro_rules! tags {
    ($($variant:ident = $name:literal),* $(,)?) => {
        /// A tag name, in a form that is quick to compare. It says nothing about the element's namespace.
        ///
        /// The variants for `option` and `span` have a suffix, so that importing them hides no type.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum Tag {
            $($variant,)*
            /// Any name that has no variant of its own.
            #[default]
            Other,
        }

        impl Tag {
            /// Returns the tag with exactly this name. All the names are in lower case.
            pub fn from_name(name: &str) -> Self {
                match name {
                    $($name => $variant,)*
                    _ => Other,
                }
            }

            /// Returns the name, unless the tag is [`Tag::Other`].
            pub fn name(self) -> Option<&'static str> {
                match self {
                    $($variant => Some($name),)*
                    Other => None,
                }
            }
        }
    };
}

tags! {
    A = "a", Address = "address", Applet = "applet", Area = "area", Article = "article", Aside = "aside", B = "b",
    Base = "base", Basefont = "basefont", Bgsound = "bgsound", Big = "big", Blockquote = "blockquote", Body = "body",
    Br = "br", Button = "button", Caption = "caption", Center = "center", Code = "code", Col = "col",
    Colgroup = "colgroup", Dd = "dd", Details = "details", Dialog = "dialog", Dir = "dir", Div = "div", Dl = "dl",
    Dt = "dt", Em = "em", Embed = "embed", Fieldset = "fieldset", Figcaption = "figcaption", Figure = "figure",
    Font = "font", Footer = "footer", Form = "form", Frame = "frame", Frameset = "frameset", H1 = "h1", H2 = "h2",
    H3 = "h3", H4 = "h4", H5 = "h5", H6 = "h6", Head = "head", Header = "header", Hgroup = "hgroup", Hr = "hr",
    Html = "html", I = "i", Iframe = "iframe", Image = "image", Img = "img", Input = "input", Isindex = "isindex",
    Keygen = "keygen", Label = "label", Legend = "legend", Li = "li", Link = "link", Listing = "listing",
    Main = "main", Marquee = "marquee", Math = "math", Menu = "menu", Meta = "meta", Nav = "nav", Nobr = "nobr",
    Noembed = "noembed", Noframes = "noframes", Noscript = "noscript", Object = "object", Ol = "ol",
    Optgroup = "optgroup", OptionElement = "option", P = "p", Param = "param", Path = "path", Plaintext = "plaintext",
    Pre = "pre", Rb = "rb", Rp = "rp", Rt = "rt", Rtc = "rtc", Ruby = "ruby", S = "s", Script = "script",
    Search = "search", Section = "section", Select = "select", Small = "small", Source = "source", SpanElement = "span",
    Strike = "strike", Strong = "strong", Style = "style", Sub = "sub", Summary = "summary", Sup = "sup", Svg = "svg",
    Table = "table", Tbody = "tbody", Td = "td", Template = "template", Textarea = "textarea", Tfoot = "tfoot",
    Th = "th", Thead = "thead", Title = "title", Tr = "tr", Track = "track", Tt = "tt", U = "u", Ul = "ul",
    Var = "var", Wbr = "wbr", Xmp = "xmp",
}

impl Tag {
    /// The number of variants.
    pub const COUNT: usize = Other as usize + 1;

    /// Returns whether this is one of `h1` to `h6`.
    pub fn is_heading(self) -> bool {
        matches!(self, H1 | H2 | H3 | H4 | H5 | H6)
    }

    /// Returns whether the element applies again to the content that follows, if a misnested tag closes it early.
    pub fn is_formatting(self) -> bool {
        matches!(self, A | B | Big | Code | Em | Font | I | Nobr | S | Small | Strike | Strong | Tt | U)
    }

    /// Returns whether the parser may close the element without an end tag, as it does between two list items.
    pub fn has_implied_end(self) -> bool {
        matches!(self, Dd | Dt | Li | OptionElement | Optgroup | P | Rb | Rp | Rt | Rtc)
    }

    /// Returns whether the element's text is written without escaping.
    pub fn has_raw_text(self) -> bool {
        matches!(self, Iframe | Noembed | Noframes | Plaintext | Script | Style | Xmp)
    }

    /// Returns whether the element has no contents and no end tag.
    #[rustfmt::skip]
    pub fn is_void(self) -> bool {
        matches!(
            self,
            Area | Base | Basefont | Bgsound | Br | Col | Embed | Frame | Hr | Img | Input | Keygen | Link | Meta
                | Param | Source | Track | Wbr
        )
    }

    /// Returns whether the element is in the standard's "special" category, which a stray end tag does not close.
    #[rustfmt::skip]
    pub fn is_special(self) -> bool {
        matches!(
            self,
            Address | Applet | Area | Article | Aside | Base | Basefont | Bgsound | Blockquote | Body | Br | Button
                | Caption | Center | Col | Colgroup | Dd | Details | Dir | Div | Dl | Dt | Embed | Fieldset
                | Figcaption | Figure | Footer | Form | Frame | Frameset | H1 | H2 | H3 | H4 | H5 | H6 | Head | Header
                | Hgroup | Hr | Html | Iframe | Img | Input | Isindex | Li | Link | Listing | Main | Marquee | Menu
                | Meta | Nav | Noembed | Noframes | Noscript | Object | Ol | P | Param | Plaintext | Pre | Script
                | Section | Select | Source | Style | Summary | Table | Tbody | Td | Template | Textarea | Tfoot | Th
                | Thead | Title | Tr | Track | Ul | Wbr | Xmp
        )
    }

    /// Returns whether this start tag closes the SVG or MathML that it occurs in.
    #[rustfmt::skip]
    pub fn ends_foreign_content(self) -> bool {
        matches!(
            self,
            B | Big | Blockquote | Body | Br | Center | Code | Dd | Div | Dl | Dt | Em | Embed | H1 | H2 | H3 | H4
                | H5 | H6 | Head | Hr | I | Img | Li | Listing | Menu | Meta | Nobr | Ol | P | Pre | Ruby | S | Small
                | SpanElement | Strong | Strike | Sub | Sup | Table | Tt | U | Ul | Var
        )
    }

    /// Returns whether a reader sees a gap at the start and the end of the element, as with a paragraph or a cell.
    #[rustfmt::skip]
    pub fn separates_words(self) -> bool {
        matches!(
            self,
            Address | Article | Aside | Blockquote | Body | Br | Caption | Center | Dd | Details | Dialog | Div | Dl
                | Dt | Fieldset | Figcaption | Figure | Footer | Form | H1 | H2 | H3 | H4 | H5 | H6 | Header | Hgroup
                | Hr | Legend | Li | Main | Menu | Nav | Ol | Optgroup | OptionElement | P | Pre | Section | Summary | Table
                | Td | Th | Tr | Ul
        )
    }

    /// Returns whether the element's text is code or unparsed markup, which a reader does not see.
    pub fn has_hidden_text(self) -> bool {
        matches!(self, Script | Style | Iframe | Noembed | Noframes)
    }
}
