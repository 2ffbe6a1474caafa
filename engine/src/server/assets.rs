//! The files of `engine/dashboard/`. Their paths carry the token, so that scripts can import each other with no cookie.

use super::http::Answer;

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../../dashboard/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files!(
    "style.css" "app.js" "api.js" "chart.js" "dom.js" "format.js" "log.js" "overview.js" "plugins.js" "records.js"
    "graph/canvas.js" "graph/details.js" "graph/forces.js" "graph/layout.js" "graph/model.js" "graph/paint.js" "graph/view.js"
);

/// `/assets/TOKEN/NAME`
pub fn split(path: &str) -> Option<(&str, &str)> {
    path.strip_prefix("/assets/")?.split_once('/')
}

pub fn index(token: Option<&str>) -> Answer {
    Answer::new("text/html", include_str!("../../dashboard/index.html").replace("TOKEN", token.unwrap_or("-")))
}

pub fn file(path: &str) -> Option<Answer> {
    let (_, wanted) = split(path)?;
    let (name, text) = FILES.iter().find(|(name, _)| *name == wanted)?;
    Some(Answer::new(if name.ends_with(".css") { "text/css" } else { "text/javascript" }, *text))
}
