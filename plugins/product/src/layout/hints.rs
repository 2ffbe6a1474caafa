//! Hints: what an element's classes, id and similar attributes suggest about it. Each hint is one bit of a `u32`.

use reading::words::Lexicon;

/// The element holds a price.
pub const PRICE: u32 = 1;
/// The element holds the price that applies today.
pub const CURRENT: u32 = 1 << 1;
/// The element holds a former price or a list price.
pub const OLD: u32 = 1 << 2;
/// The element holds an amount that is not what the product costs, such as shipping or a saving.
pub const EXTRA: u32 = 1 << 3;
/// The element holds the product's code.
pub const CODE: u32 = 1 << 4;
/// The element says whether the product is in stock.
pub const STOCK: u32 = 1 << 5;
/// The element is a button that buys the product.
pub const BUY: u32 = 1 << 6;
/// The element is about something other than the main product.
pub(super) const ASIDE: u32 = 1 << 7;
/// The element holds a title or a name.
pub(super) const TITLE: u32 = 1 << 8;
/// The element may be hidden until the shopper does something.
pub(super) const MAYBE_HIDDEN: u32 = 1 << 9;
/// The element holds slides or reviews, which may be of the main product but never give its price.
pub(super) const SIDE_CONTENT: u32 = 1 << 10;
/// The element holds breadcrumbs.
pub const BREADCRUMB: u32 = 1 << 11;
/// The element holds a description.
pub const DESCRIPTION: u32 = 1 << 12;
/// The element holds the product's pictures.
pub const GALLERY: u32 = 1 << 13;
/// The element holds small copies of pictures.
pub const THUMBNAIL: u32 = 1 << 14;
/// The element holds an image that is not of a product, such as a logo.
pub const DECORATION: u32 = 1 << 15;
/// The element holds a rating.
pub const RATING: u32 = 1 << 16;
/// The element holds the usual price, which applies unless a lower one is beside it.
pub const REGULAR: u32 = 1 << 17;
/// The element holds a price without tax.
pub const NET: u32 = 1 << 18;
/// The element is a bar such as shops have at the top of every page, or is the basket in it.
pub const HEADER: u32 = 1 << 19;
/// The element holds a video, or the button that starts one.
pub const VIDEO: u32 = 1 << 20;

/// The words that give each hint. A word that ends in `*` also matches at the start of a longer word.
const WORDS: &[(u32, &str)] = &[
    (
        PRICE,
        "price* pricing preis* prix precio* prezz* preco* prijs cena ceny fiyat* pris hinta pret harga amount cost \
        money prc",
    ),
    (
        CURRENT,
        "actual current deal final new now offer ourprice promo sale saleprice selling special main buybox buying \
        yourprice pricenew newprice",
    ),
    (
        OLD,
        "before compare crossed former linethrough listprice msrp old oldprice orig original previous prev rrp \
        strike* struck uvp was priceold pricewas wasprice barre tachado omnibus",
    ),
    (
        REGULAR,
        "regularprice priceregular itemregular standardprice pricestandard normalprice pricenormal retailprice \
        priceretail mrp",
    ),
    (NET, "excludingtax excltax extax exvat exclvat netto pricenet netprice"),
    (HEADER, "header topbar announcement* nav navbar cart basket"),
    (
        EXTRA,
        "shipping delivery freight postage saving* yousave save installment* instalment* monthly financ* credit \
        unitprice perunit ppu points bonus coupon warranty protection subscription sns deposit converted conv tier \
        tiered used tradein threshold fee swatch* member loyalty cashback parcela* cuota* ecotax",
    ),
    (
        CODE,
        "sku productcode itemcode articlenumber itemnumber productnumber artnr partnumber catnumber productreference",
    ),
    (STOCK, "stock* instock outofstock availab* soldout inventory"),
    (
        BUY,
        "addtocart tocart tobasket tobag addtobasket addtobag addcart buynow buybutton cartbutton cartadd btnbuy \
        btncart",
    ),
    (
        ASIDE,
        "related recommend* reco recs similar* sims upsell* crosssell* crossell xsell alsobought alsolike alsoviewed \
        recently* sponsored suggest* accessories bestseller* minicart minibasket footer megamenu comparison \
        cookie* newsletter together fbt",
    ),
    (TITLE, "producttitle productname itemtitle itemname title name"),
    (MAYBE_HIDDEN, "hidden modal popup popover tooltip"),
    (SIDE_CONTENT, "carousel reviews"),
    (BREADCRUMB, "breadcrumb* crumbs"),
    (DESCRIPTION, "description productdesc beschreibung descripcion descrizione"),
    (
        GALLERY,
        "gallery productimage* productimg productphoto* productmedia productpic* mainimage* mainimg mainphoto \
        imagemain imageblock zoom* fotorama",
    ),
    (THUMBNAIL, "thumb* indicators"),
    (DECORATION, "logo logos badge* avatar flag payment* social share banner swatch* rating stars"),
    (VIDEO, "video* youtube vimeo playicon playbutton"),
    (RATING, "rating* star stars rated"),
];

/// Builds the table that turns an element's names into hints.
pub(super) fn lexicon() -> Lexicon {
    Lexicon::new(WORDS)
}
