//! The attributes `#[extractor]` and `#[hook]`, which export a function to the engine. Use them through
//! `scrape-plugin-sdk`, since the code that they generate refers to that crate.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Code;
use quote::{format_ident, quote};
use syn::parse::Parser as _;
use syn::{Error, ItemFn, Path, Result};

/// Makes a `fn(&Page, &Output) -> Result<()>` the plugin's entry point, which the engine calls once for each page.
///
/// `#[extractor(check = my_check)]` also names a `fn() -> Vec<Problem>` that checks the config before the crawl.
#[proc_macro_attribute]
pub fn extractor(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, |_| Ok("extract".to_owned())).unwrap_or_else(Error::into_compile_error).into()
}

/// Exports a hook. The function must be named `start`, `prepare`, `judge`, `filter_link`, `transform` or `failed`.
///
/// In a plugin with no `#[extractor]`, one hook may name the config's check, as in `#[hook(check = my_check)]`.
#[proc_macro_attribute]
pub fn hook(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(arguments, item, hook_name).unwrap_or_else(Error::into_compile_error).into()
}

fn hook_name(function: &ItemFn) -> Result<String> {
    const HOOKS: [&str; 6] = ["start", "prepare", "judge", "filter_link", "transform", "failed"];

    let name = &function.sig.ident;
    if HOOKS.iter().any(|hook| name == hook) {
        return Ok(name.to_string());
    }
    Err(Error::new_spanned(name, format!("a hook must have one of these names: {}", HOOKS.join(", "))))
}

/// Returns the function with its export, and with that of the config's check if the attribute names one. `role_of` says
/// which of the engine's functions it is.
fn expand(arguments: TokenStream, item: TokenStream, role_of: fn(&ItemFn) -> Result<String>) -> Result<Code> {
    let mut check: Option<Path> = None;
    let parser = syn::meta::parser(|argument| {
        if !argument.path.is_ident("check") {
            return Err(argument.error("the only option is `check = function_name`"));
        }
        check = Some(argument.value()?.parse()?);
        Ok(())
    });
    parser.parse(arguments)?;

    let function: ItemFn = syn::parse(item)?;
    let exported_function = export(&role_of(&function)?, &function.sig.ident.clone().into());
    let exported_check = check.map(|check| export("check", &check));
    Ok(quote!(#function #exported_function #exported_check))
}

/// Returns the code that exports `function`. `role` is the name of the SDK's module for that export.
fn export(role: &str, function: &Path) -> Code {
    let module = format_ident!("{role}");
    let method = guest_method(role, function);
    quote! {
        #[cfg(target_family = "wasm")]
        const _: () = {
            use ::scrape_plugin_sdk::__entry::#module as entry;
            #[allow(unused_imports)]
            use ::std::{result::Result, string::String, vec::Vec};

            struct Plugin;

            impl entry::Guest for Plugin {
                #method
            }

            entry::export!(Plugin);
        };

        // A native build, such as a test, exports nothing. This keeps the function from looking unused there.
        const _: () = {
            let _ = #function;
        };
    }
}

/// Returns the method of the interface's `Guest` trait, which passes its arguments on to `function`.
fn guest_method(role: &str, function: &Path) -> Code {
    match role {
        "check" => quote! {
            fn check() -> Vec<entry::Problem> {
                entry::call(#function)
            }
        },
        "start" => quote! {
            fn start(out: entry::Output) -> Result<(), String> {
                entry::call(#function, out)
            }
        },
        "prepare" => quote! {
            fn prepare(request: entry::Attempt) -> Result<Vec<(String, String)>, String> {
                entry::call(#function, request)
            }
        },
        "judge" => quote! {
            fn judge(page: entry::Page) -> Result<entry::Verdict, String> {
                entry::call(#function, page)
            }
        },
        "filter_link" => quote! {
            fn filter_links(
                page_url: String,
                depth: u32,
                links: Vec<entry::Link>,
            ) -> Result<Vec<entry::LinkAction>, String> {
                entry::call(#function, page_url, depth, links)
            }
        },
        "transform" => quote! {
            fn transform(records: Vec<String>) -> Vec<Result<Vec<String>, String>> {
                entry::call(#function, records)
            }
        },
        "failed" => quote! {
            fn failed(failure: entry::Failure, out: entry::Output) -> Result<(), String> {
                entry::call(#function, failure, out)
            }
        },
        _ => quote! {
            fn extract(page: entry::Page, out: entry::Output) -> Result<(), String> {
                entry::call(#function, page, out)
            }
        },
    }
}
