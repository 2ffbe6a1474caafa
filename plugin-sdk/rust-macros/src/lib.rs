//! The `#[extractor]` attribute, which exports a function to the engine. Use it through `scrape-plugin-sdk`, since the
//! code that it generates refers to that crate.

use proc_macro::TokenStream;
use quote::quote;
use syn::{ItemFn, Path, parse_macro_input};

/// Makes a `fn(&Page, &Output) -> Result<()>` the plugin's entry point, which the engine calls once for each page.
///
/// `#[extractor(check = my_check)]` also names a `fn() -> Vec<Problem>` that checks the config before the crawl.
#[proc_macro_attribute]
pub fn extractor(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut check: Option<Path> = None;
    let parser = syn::meta::parser(|argument| {
        if !argument.path.is_ident("check") {
            return Err(argument.error("the only option is `check = function_name`"));
        }
        check = Some(argument.value()?.parse()?);
        Ok(())
    });
    parse_macro_input!(arguments with parser);

    let function = parse_macro_input!(item as ItemFn);
    let extract = &function.sig.ident;
    let check = match check {
        Some(path) => quote!(#path),
        // The default check finds no problems.
        None => quote!(::std::vec::Vec::new),
    };

    quote! {
        #function

        #[cfg(target_family = "wasm")]
        const _: () = {
            use ::scrape_plugin_sdk::__entry as entry;

            struct Plugin;

            impl entry::Extractor for Plugin {
                fn extract(page: entry::Page, out: entry::Output) -> ::std::result::Result<(), ::std::string::String> {
                    entry::extract(#extract, page, out)
                }
            }

            impl entry::ConfigCheck for Plugin {
                fn check() -> ::std::vec::Vec<entry::Problem> {
                    entry::check(#check)
                }
            }

            entry::export!(Plugin);
        };

        // A native build, such as a test, exports nothing. This keeps the two functions from looking unused there.
        const _: (
            fn(&::scrape_plugin_sdk::Page, &::scrape_plugin_sdk::Output) -> ::scrape_plugin_sdk::Result<()>,
            fn() -> ::std::vec::Vec<::scrape_plugin_sdk::Problem>,
        ) = (#extract, #check);
    }
    .into()
}
