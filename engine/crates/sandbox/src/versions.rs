//! Says whether a plugin has changed since an earlier run, for deciding whether that run's pages can be reused.
//!
//! A built-in counts as changed only when its config is. Otherwise every upgrade of the engine would fetch every page
//! again.

use scrape_core::config::Code;

use super::Plugin;
use super::source::version_hash;

/// The SHA-256 of each built-in's code in the first release. Its runs stored only a hash of the code and the config
/// together, so these are needed to tell whether the config is still the same.
const FIRST_RELEASE: [(&str, &str); 9] = [
    ("article", "b0b554546df39720a882088e15d13d10819731db63369989ca25a578dd4cf8e1"),
    ("json", "31d41e2618231dbe10541a4a5be903552d714a198f11227b921ebd83573163e3"),
    ("markdown", "2431cd61f078fb935e5799b928455b9d68d512493552a2cfc435c65d3c738a0c"),
    ("page", "365de7301312a45f6ac4e443f673fdc993aca9d428565518d5ea46735d3c0bf8"),
    ("product", "d68074213e4d046b3957fd48742cfb5ee367178b5d7f24a9906a9290bdfc9685"),
    ("select", "ccfdac923062f0f58ee0c78c0f31a9c75c87feaeeb612b37f6d395d57138bebb"),
    ("seo", "b64eadb8c0892bfcf2c6c062ee74fac5d1dd99778605c71c0977d1a9708b5eca"),
    ("structured", "826fbac1c50df2f5e662b0b26f56bc91dd50338e09c115f40d1976e470eeca06"),
    ("table", "6a1d7641495705d610c3c58f2e76acae2042d7a5a97fc84cd860e0f99bbf1f8f"),
];

impl Plugin {
    /// Returns text that is the same for two plugins if they count as the same.
    pub fn identity(&self) -> [&str; 2] {
        match &self.spec().code {
            Code::Builtin(name) => [name, &self.spec().config],
            Code::Compiled(_) | Code::Script(_) => ["", self.hash()],
        }
    }

    /// Returns whether `hash`, which a run has stored, is known to be that of this plugin.
    pub fn has_had_hash(&self, hash: &str) -> bool {
        hash == self.hash() || self.hash_in_first_release().is_some_and(|earlier| earlier == hash)
    }

    fn hash_in_first_release(&self) -> Option<String> {
        let Code::Builtin(name) = &self.spec().code else { return None };
        let (_, digest) = FIRST_RELEASE.iter().find(|(known, _)| known == name)?;
        let byte_at = |index: usize| u8::from_str_radix(&digest[index..index + 2], 16).ok();
        let digest: Vec<u8> = (0..digest.len()).step_by(2).map(byte_at).collect::<Option<_>>()?;
        Some(version_hash(&digest, &self.spec().config))
    }
}
