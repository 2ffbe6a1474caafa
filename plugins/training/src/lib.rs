//! A plugin that emits a page's blocks with their features, so that `train.py` learns from just what the reader sees.

use reading::content::{Features, Layout};
use reading::tree::{Tree, flatten};
use scrape_plugin_sdk::prelude::*;

#[extractor]
fn extract(page: &Page, out: &Output) -> Result<()> {
    let flat_tree = flatten(&page.root());
    let tree = Tree::new(&flat_tree);
    let layout = Layout::new(&tree, page);
    let features = Features::new(&layout);

    out.emit("page", &json!({ "features": features.page }))?;
    for (text, row) in layout.texts.iter().zip(features.blocks.values()) {
        out.emit("block", &json!({ "text": text, "features": row }))?;
    }
    Ok(())
}
