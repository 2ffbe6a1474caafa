//! Attaching the survey to a run, if the config has a `[survey]` and the build has that feature.

pub use implementation::{DIFF_RULES, LoadedSurvey, declared_tables};

#[cfg(feature = "survey")]
mod implementation {
    use std::sync::Arc;

    use anyhow::Result;
    use scrape_core::config::Config;

    use crate::job::Engine;
    use crate::net::fetch::HttpFetcher;
    use crate::pipeline::Enricher;
    use crate::survey::SurveyResources;
    pub use crate::survey::{DIFF_RULES, declared_tables};

    /// The survey's rules and databases, if the config has a survey.
    pub struct LoadedSurvey(Option<Arc<SurveyResources>>);

    impl LoadedSurvey {
        /// Reads or downloads what the config's survey needs.
        pub fn load(engine: &Engine, config: &Arc<Config>) -> Result<Self> {
            if config.survey.is_none() {
                return Ok(Self(None));
            }
            let fetcher = engine.fetcher(config, 1, None)?;
            let resources = SurveyResources::load(config, engine.sandbox(), &fetcher, engine.runtime())?;
            Ok(Self(resources.map(Arc::new)))
        }

        /// Returns stage 8 for a run that uses `fetcher`.
        pub fn enricher(&self, config: &Arc<Config>, fetcher: &Arc<HttpFetcher>) -> Result<Option<Arc<dyn Enricher>>> {
            let Some(resources) = &self.0 else { return Ok(None) };
            Ok(Some(Arc::new(Arc::clone(resources).create_survey(config, fetcher)?)))
        }
    }
}

/// Without the feature, a config that has a survey has been refused, so there is never anything to attach.
#[cfg(not(feature = "survey"))]
mod implementation {
    use std::sync::Arc;

    use anyhow::Result;
    use scrape_core::config::{Config, SURVEY_PLUGIN};

    use crate::job::Engine;
    use crate::monitor::DiffRules;
    use crate::net::fetch::HttpFetcher;
    use crate::output::DeclaredTable;
    use crate::pipeline::Enricher;

    pub const DIFF_RULES: DiffRules = DiffRules { plugin: SURVEY_PLUGIN, volatile_kinds: &[], failure_kind: "" };

    pub fn declared_tables(_: &Config) -> Vec<DeclaredTable> {
        Vec::new()
    }

    pub struct LoadedSurvey;

    impl LoadedSurvey {
        pub fn load(_: &Engine, _: &Arc<Config>) -> Result<Self> {
            Ok(Self)
        }

        pub fn enricher(&self, _: &Arc<Config>, _: &Arc<HttpFetcher>) -> Result<Option<Arc<dyn Enricher>>> {
            Ok(None)
        }
    }
}
