//! Markup as highlighters, lazy loaders and typesetters write it, with the Markdown that it should give.

use super::render;

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let mut failures = Vec::new();
    for (html, expected) in cases {
        let actual = render(&format!("<!doctype html><body>{html}"));
        if actual != *expected {
            failures.push(format!("{html}\n     gave {actual:?}\n  and not {expected:?}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn code_keeps_its_language() {
    check(&[
        ("<div class='highlight highlight-source-js'><pre>x</pre></div>", "```js\nx\n```"),
        ("<div class=highlight-python><div class=highlight><pre>x</pre></div></div>", "```python\nx\n```"),
        ("<div class='language-c++ highlighter-rouge'><div><pre><code>x</code></pre>", "```c++\nx\n```"),
        ("<pre class='brush: sql; title: x'>x</pre>", "```sql\nx\n```"),
        ("<pre class=sourceCode><code class='sourceCode r'>x</code></pre>", "```r\nx\n```"),
        ("<pre class=highlight-js><code class='python hljs copyable'>x</code></pre>", "```python\nx\n```"),
        ("<figure class='highlight go'><pre>x</pre></figure>", "```go\nx\n```"),
        ("<div class='highlight-box c'><pre class='hljs nohighlight'>x</pre></div>", "```\nx\n```"),
        ("<pre lang=toml>x</pre>", "```toml\nx\n```"),
        ("<pre lang=en data-language='a`b'>x</pre>", "```\nx\n```"),
        ("<div class=lang-de><p>Text<pre>x</pre></div>", "Text\n\n```\nx\n```"),
    ]);
}

#[test]
fn code_keeps_its_lines_and_loses_their_numbers() {
    const CODE: &str = "```\na\n\n  1\n```";
    check(&[
        ("<pre>\n\na\n\n  1\n\n</pre>", CODE),
        ("<pre><span class=line>a</span>\n<span class=line></span>\n<span class=line>  1</span></pre>", CODE),
        ("<pre><span class=line>a</span><span class=line></span><span class=line>  1</span></pre>", CODE),
        (
            "<pre><div>a<br></div><div><br></div><div>  1<br></div><button>Copy</button><textarea>a</textarea></pre>",
            CODE,
        ),
        ("<pre class=line-numbers>a\n\n  1<span class=line-numbers-rows><span></span></span></pre>", CODE),
        ("<pre><i style='user-select: none'>1</i>a\n<i class=ln>2</i>\n<i class=ln>3</i>  1</pre>", CODE),
        ("<table><tr><td><pre>1\n2\n3</pre><td><pre>a\n\n  1</pre></table>", CODE),
        ("<pre><table><tr><td class=gutter><pre>1\n2\n3</pre><td><pre>a\n\n  1</pre></table></pre>", CODE),
        (
            "<table><tr><td class=blob-num><td class=blob-code>a<tr><td class=blob-num><td class=blob-code>\n\
             <tr><td class=blob-num><td class=blob-code>  1</table>",
            CODE,
        ),
        ("<pre><span data-line>a</span><span data-line><i>\n</i><br></span><i style=display:block>  1</i></pre>", CODE),
        ("<div class=gutter><pre>1\n2\n3</pre></div><pre><div>Text</div><code>a\n\n  1</code></pre>", CODE),
        (
            "<div class=CodeMirror-code><div><i class=CodeMirror-linenumber>1</i><pre>a</pre></div><pre></pre><pre>  1",
            CODE,
        ),
        ("<pre><i class='token prefix'>-</i><i class='token line'>a\n</i></pre>", "```\n-a\n```"),
        ("<p>Run <code><span class=line>a</span></code> first", "Run `a` first"),
        ("<table><tr><th>A<th>B<tr><td><pre>a\nb</pre><td>c</table>", "| A | B |\n| --- | --- |\n| `a`<br>`b` | c |"),
        ("<p><code>a<br><br>&nbsp; 1</code>", CODE),
        ("<p>Run <code style='white-space: pre'>a b</code> or <code>a\nb</code>.", "Run `a b` or `a b`."),
        ("<p style='white-space: pre-wrap'>One\ntwo\n\nthree", "One\\\ntwo\n\nthree"),
        ("<ul><li><pre>a&#13;# b</pre></ul>", "- ```\n  a\n  # b\n  ```"),
    ]);
}

#[test]
fn a_tables_cells_stay_under_their_headings() {
    check(&[(
        "<table><tfoot><tr><td>Sum<td colspan=2>9</tfoot><thead><tr><th>A<th hidden>x<th>B<th>C</thead>\
         <tr><td rowspan=2>a<td hidden>x<td><code>b|c</code><td>1<br>2<tr><td><p>d<p>e<td>3</table>",
        "| A | B | C |\n| --- | --- | --- |\n| a | <code>b\\|c</code> | 1<br>2 |\n|  | d<br>e | 3 |\n| Sum | 9 |  |",
    )]);
}

#[test]
fn lists_keep_their_levels_and_stay_apart() {
    check(&[
        ("<ol><li>a</li><ol start=4><li>b</ol><li>c</ol>", "1. a\n\n   4. b\n2. c"),
        ("<ul><li>a</ul><div><ul><li>b</ul></div><ol><li>c</ol><ol><li>d</ol>", "- a\n\n* b\n\n1. c\n\n1) d"),
        ("<ul><div><li>a</li><li>b</li></div>loose <b>text</b></ul>", "- a\n- b\n- loose **text**"),
    ]);
}

#[test]
fn formatting_is_written_so_that_it_is_read_back() {
    check(&[
        ("<b>a</b><strong><b>b</b> </strong>c <b><i>d</i></b>", "**ab** c **_d_**"),
        ("<b>Note:</b>text, <b>a</b><i>b</i>", "<strong>Note:</strong>text, **a**<em>b</em>"),
        ("<b><p>a<p>b</b>", "**a**\n\n**b**"),
        ("<b style=font-weight:normal><p>a</b>", "a"),
        ("H<sub>2</sub>O, 2<sup>2<sup>n</sup></sup>", "H<sub>2</sub>O, 2<sup>2<sup>n</sup></sup>"),
        ("<code>a </code>b <code><a href=/c>c</a>()</code>", "`a` b [`c`](http://a/c)`()`"),
        ("<a href=/x><h2>Title</h2><p>Teaser</p></a>", "## [Title](http://a/x)\n\nTeaser"),
        ("<h2>C #</h2>", "## C \\#"),
    ]);
}

#[test]
fn a_lazy_image_is_given_once_with_its_real_address() {
    const IMAGE: &str = "![](http://a/i.jpg)";
    check(&[
        ("<img src='data:,' width=1 data-lazy-src=i.jpg>", IMAGE),
        ("<img src=i.jpg data-lazy=true srcset='big.jpg 2x'>", IMAGE),
        ("<img src=/img/spacer.gif data-srcset='small.jpg 100w, i.jpg 900w'>", IMAGE),
        ("<img src=i.jpg data-url=page.html data-hover-src=other.jpg>", IMAGE),
        ("<img src=i.jpg width=0 height=0 srcset='big.jpg 640w'>", IMAGE),
        ("<img src=blank.gif data-fallback-src=none.png data-full=i.jpg>", IMAGE),
        ("<img src=small.jpg data-srcset='i.jpg 2x'>", IMAGE),
        ("<img src=small.jpg><noscript><picture><source><source><img src=i.jpg></picture></noscript>", IMAGE),
        ("<amp-img src=i.jpg></amp-img>", IMAGE),
        ("<picture><source srcset=i.jpg><img></picture>", IMAGE),
        ("<img data-src=small.jpg> <noscript><img src=i.jpg></noscript>", IMAGE),
        ("<p><noscript><img src=i.jpg></noscript><img src='data:,' data-src=small.jpg>", IMAGE),
        ("<img src=i.jpg><noscript><img src=count.gif height=1></noscript>", IMAGE),
        ("<img><noscript><img src=i.jpg></noscript><img data-src=j.jpg>", "![](http://a/i.jpg)![](http://a/j.jpg)"),
    ]);
}

#[test]
fn a_formula_is_given_once_as_tex() {
    check(&[
        (
            "<span class=MathJax_Preview>x</span><span class=MathJax><nobr>x1</nobr></span>\
             <script type='math/tex; mode=display'>x_1 % note\n+ 2</script>",
            "$$x_1 + 2$$",
        ),
        (
            "<span class=mwe-math-element><span style=display:none><math alttext='{\\displaystyle a*b}'></math></span>\
             <img src=f.svg alt=ab></span>",
            "$a*b$",
        ),
        (
            "<mjx-container><mjx-math>x</mjx-math><math><mfrac><msup><mi>x</mi><mn>10</mn></msup>\
             <msqrt><mi>y</mi></msqrt></mfrac></math></mjx-container>",
            "$\\frac{x^{10}}{\\sqrt{y}}$",
        ),
        ("<span class='math inline'>\\(a_1\\)</span> <img class=latex src=f.png alt='b^2'>", "$a_1$ $b^2$"),
        ("<script src=/mathjax.js></script>$5 or \\(a_1\\)\\[b\\] <code>$$c$$</code>", "$5 or $a_1$ $$b$$ `$$c$$`"),
        ("<span class=katex><span class=katex-html>Q</span></span>", "Q"),
        ("<div class=math><p>Algebra</div>", "Algebra"),
        ("<script type=math/tex><img src=x> [a](b) `</script>", "$< img src=x> [a] (b) ‘$"),
    ]);
}

#[test]
fn footnotes_follow_the_text_without_their_links_back() {
    check(&[
        (
            "<p>A<sup id=r><a href=#n>[1]</a></sup>(b) c<sup><a href=#n>[1]</a></sup></p>\
             <ol><li id=n><span class=mw-cite-backlink>^ a b</span> <p>One.<p>Two. <a href=#r>↩</a></ol><p>End",
            "A[^1]\\(b) c[^1]\n\nEnd\n\n[^1]: One.\n\n    Two.",
        ),
        ("<p>A<a href=#_ftn1>*</a><p><a name=_ftn1 href=#r>*</a> Note.", "A[^note-1]\n\n[^note-1]: Note."),
        (
            "<p>A<sup><a href=#n%3A1>1</a></sup><dl class=footnote><dt id=n:1>1<dd>See <a href=//b/#c>2019</a>\
             <sup><a href=#m>2</a></sup></dl><ol><li id=m>Two<li>Three</ol>",
            "A[^1]\n\n2. Three\n\n[^1]: See [2019](http://b/#c)[^2]\n\n[^2]: Two",
        ),
        ("<ol><li><a class=note href=#s>step 2</a><li id=s>Two</ol>", "1. [step 2](http://a/#s)\n2. Two"),
        ("<p>A<sup><a href=#s>2</a></sup><h2 id=s>Notes</h2>", "A<sup>[2](http://a/#s)</sup>\n\n## Notes"),
    ]);
}
