//! The files of `engine/dashboard/`, which are compiled into the binary. Their paths include the token, so that scripts
//! can import each other without a cookie.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::api::ApiResponse;
use super::auth::Access;

/// A script or a style sheet.
struct Asset {
    /// Its path inside `engine/dashboard/`.
    name: &'static str,
    text: &'static str,
}

macro_rules! assets {
    ($($name:literal),* $(,)?) => {
        &[$(Asset { name: $name, text: include_str!(concat!("../../dashboard/", $name)) }),*]
    };
}

const INDEX_HTML: &str = include_str!("../../dashboard/index.html");

const ASSETS: &[Asset] = assets![
    "style.css",
    "api.js",
    "app.js",
    "chart.js",
    "commands.js",
    "controls.js",
    "crawls.js",
    "dom.js",
    "format.js",
    "health.js",
    "learn.js",
    "log.js",
    "overview.js",
    "place.js",
    "playground.js",
    "plugins.js",
    "poll.js",
    "table.js",
    "theme.js",
    "graph/canvas.js",
    "graph/details.js",
    "graph/forces.js",
    "graph/layout.js",
    "graph/lists.js",
    "graph/model.js",
    "graph/paint.js",
    "graph/scene.js",
    "graph/tools.js",
    "graph/view.js",
    "picker/frame.js",
    "picker/naming.js",
    "picker/results.js",
    "picker/view.js",
    "records/changes.js",
    "records/history.js",
    "records/table.js",
    "records/values.js",
    "records/view.js",
    "vendor/hooks.js",
    "vendor/preact.js",
];

/// The parts of a path of the form `/assets/TOKEN/NAME`.
pub struct AssetPath<'a> {
    /// The token that the client offers.
    pub token: &'a str,
    name: &'a str,
}

impl<'a> AssetPath<'a> {
    /// Splits a request's path, or returns `None` if it has another form.
    pub fn parse(path: &'a str) -> Option<Self> {
        let (token, name) = path.strip_prefix("/assets/")?.split_once('/')?;
        Some(Self { token, name })
    }
}

/// Returns the page that runs this script. Its asset paths have the token only if the client has sent it, and `-`
/// otherwise.
pub fn page(script: &str, access: &Access) -> ApiResponse {
    let token = match &access.token {
        Some(token) => utf8_percent_encode(token, NON_ALPHANUMERIC).to_string(),
        None => "-".to_owned(),
    };
    ApiResponse::new("text/html", INDEX_HTML.replace("SCRIPT", script).replace("TOKEN", &token))
}

/// Returns the asset at this path, if there is one.
pub fn file(path: &str) -> Option<ApiResponse> {
    let requested = AssetPath::parse(path)?;
    let asset = ASSETS.iter().find(|asset| asset.name == requested.name)?;
    let media_type = if asset.name.ends_with(".css") { "text/css" } else { "text/javascript" };
    Some(ApiResponse::new(media_type, asset.text))
}
