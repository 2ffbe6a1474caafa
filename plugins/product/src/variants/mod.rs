//! Lists the product's variants, such as its sizes and colours. Each source gives a whole list, and lists are never
//! mixed, since they have no common key.

mod magento;
pub mod shown;
pub mod woocommerce;

use crate::layout::Layout;
use crate::prices::ShownPrices;
use crate::product::{Product, Variant};
use crate::state;

/// Replaces the product's variants with those in the page's scripts, if these say more.
pub fn complete(product: &mut Product, layout: &Layout, prices: &ShownPrices) {
    let is_complete = |variant: &Variant| variant.known_field_count() == Variant::FIELD_COUNT;
    if !product.variants.is_empty() && product.variants.iter().all(is_complete) {
        return;
    }

    offer(product, magento::read(layout));
    if let Some(name) = product.name.clone() {
        for variants in state::variant_lists(layout, &name, prices) {
            offer(product, variants);
        }
    }
}

/// Gives the product these variants if they have more values than its own.
fn offer(product: &mut Product, variants: Vec<Variant>) {
    let value_count = |variants: &[Variant]| variants.iter().map(Variant::known_field_count).sum::<usize>();
    if value_count(&variants) > value_count(&product.variants) {
        product.variants = variants;
    }
}
