//! Exports the `filter_link` hook.

/// The bindings for the `link-hook` interface.
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "package sdk:link-hook; world only-filter-link { export scrape:plugin/link-hook@1.1.0; }",
        world: "sdk:link-hook/only-filter-link",
        generate_all,
        pub_export_macro: true,
        export_macro_name: "export_filter_link",
        default_bindings_module: "::scrape_plugin_sdk::__entry::filter_link::bindings",
    });
}

pub use bindings::export_filter_link as export;
pub use bindings::exports::scrape::plugin::link_hook::*;

use crate::hooks;

/// Calls the author's function on each of a page's links, and converts its answers to the engine's type.
pub fn call(
    function: fn(&hooks::Link) -> crate::Result<hooks::LinkAction>,
    page_url: String,
    depth: u32,
    links: Vec<Link>,
) -> Result<Vec<LinkAction>, String> {
    super::call(|| {
        let mut actions = Vec::with_capacity(links.len());
        for Link { url, text, rel } in links {
            let link = hooks::Link { url, text, rel, from: page_url.clone(), depth };
            actions.push(match function(&link)? {
                hooks::LinkAction::Keep => LinkAction::Keep,
                hooks::LinkAction::Skip => LinkAction::Skip,
                hooks::LinkAction::Replace(url) => LinkAction::Replace(url),
            });
        }
        Ok(actions)
    })
}
