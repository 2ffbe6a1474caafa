//! A compiled plugin and its exports. Each method starts a new instance in the store that it is given.

use wasmtime::component::{Component, Instance, InstancePre, Linker};
use wasmtime::{Error, Result, Store, ensure};

use super::Function;
use super::call::Call;
use super::exports::scrape::plugin::{
    config_check, extractor, failure_hook, judge_hook, link_hook, manifest, prepare_hook, start_hook, transform_hook,
};

/// A compiled component whose imports are resolved, so that instantiating it is cheap. Every export is optional.
pub struct LinkedComponent {
    instance_pre: InstancePre<Call>,
    config_check: Option<config_check::GuestIndices>,
    manifest: Option<manifest::GuestIndices>,
    start: Option<start_hook::GuestIndices>,
    prepare: Option<prepare_hook::GuestIndices>,
    judge: Option<judge_hook::GuestIndices>,
    filter_links: Option<link_hook::GuestIndices>,
    extract: Option<extractor::GuestIndices>,
    transform: Option<transform_hook::GuestIndices>,
    failed: Option<failure_hook::GuestIndices>,
}

/// What a plugin says about itself when it is loaded.
pub struct Description {
    /// The problems that it finds in its config.
    pub problems: Vec<config_check::Problem>,
    /// The functions that it has.
    pub functions: Vec<Function>,
}

/// Defines a method that starts an instance and returns one of its exported interfaces.
macro_rules! interface_method {
    ($name:ident, $interface:ident) => {
        /// Starts an instance, and returns the interface that has the function of this name.
        pub fn $name(&self, store: &mut Store<Call>) -> Result<$interface::Guest> {
            let indices = self.$name.as_ref().ok_or_else(|| Error::msg("it does not export that function"))?;
            let instance = self.instance_pre.instantiate(&mut *store)?;
            indices.load(store, &instance)
        }
    };
}

impl LinkedComponent {
    /// Resolves a component's imports, and finds its exports.
    pub fn new(linker: &Linker<Call>, component: &Component) -> Result<Self> {
        let instance_pre = linker.instantiate_pre(component)?;
        let linked = Self {
            config_check: config_check::GuestIndices::new(&instance_pre).ok(),
            manifest: manifest::GuestIndices::new(&instance_pre).ok(),
            start: start_hook::GuestIndices::new(&instance_pre).ok(),
            prepare: prepare_hook::GuestIndices::new(&instance_pre).ok(),
            judge: judge_hook::GuestIndices::new(&instance_pre).ok(),
            filter_links: link_hook::GuestIndices::new(&instance_pre).ok(),
            extract: extractor::GuestIndices::new(&instance_pre).ok(),
            transform: transform_hook::GuestIndices::new(&instance_pre).ok(),
            failed: failure_hook::GuestIndices::new(&instance_pre).ok(),
            instance_pre,
        };
        ensure!(
            Function::ALL.iter().any(|&function| linked.exports(function)),
            "it has no `extract` function, and no hook"
        );
        Ok(linked)
    }

    interface_method!(start, start_hook);
    interface_method!(prepare, prepare_hook);
    interface_method!(judge, judge_hook);
    interface_method!(filter_links, link_hook);
    interface_method!(extract, extractor);
    interface_method!(transform, transform_hook);
    interface_method!(failed, failure_hook);

    fn exports(&self, function: Function) -> bool {
        match function {
            Function::Start => self.start.is_some(),
            Function::Prepare => self.prepare.is_some(),
            Function::Judge => self.judge.is_some(),
            Function::FilterLinks => self.filter_links.is_some(),
            Function::Extract => self.extract.is_some(),
            Function::Transform => self.transform.is_some(),
            Function::Failed => self.failed.is_some(),
        }
    }

    /// Starts an instance, checks the types of its exports, and asks it about its config and its functions.
    pub fn describe(&self, store: &mut Store<Call>) -> Result<Description> {
        let instance = self.instance_pre.instantiate(&mut *store)?;
        self.check_types(store, &instance)?;

        let mut problems = Vec::new();
        if let Some(indices) = &self.config_check {
            problems = indices.load(&mut *store, &instance)?.call_check(&mut *store)?;
        }

        let mut functions = Vec::from(Function::ALL);
        functions.retain(|&function| self.exports(function));
        // A script that has problems may not have loaded, and then cannot list its functions.
        if let Some(indices) = &self.manifest
            && problems.is_empty()
        {
            let listed = indices.load(&mut *store, &instance)?.call_functions(store)?;
            functions.retain(|function| listed.iter().any(|name| name == function.wit_name()));
            ensure!(!functions.is_empty(), "it has no `extract` function, and no hook");
        }
        Ok(Description { problems, functions })
    }

    fn check_types(&self, store: &mut Store<Call>, instance: &Instance) -> Result<()> {
        macro_rules! check {
            ($($export:ident),*) => {
                $(if let Some(indices) = &self.$export {
                    indices.load(&mut *store, instance)?;
                })*
            };
        }
        check!(start, prepare, judge, filter_links, extract, transform, failed);
        Ok(())
    }
}
