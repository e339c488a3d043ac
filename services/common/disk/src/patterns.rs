//! The patterns in `NeedFacts.watched` and `NeedFacts.check_tracked`.

use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Patterns on an absolute path in lower case, in which `*` is any text.
pub(super) struct Patterns(GlobSet);

impl Patterns {
    pub fn compile(patterns: &[String]) -> Option<Self> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let literals = Vec::from_iter(pattern.split('*').map(globset::escape));
            set.add(GlobBuilder::new(&literals.join("*")).backslash_escape(false).build().ok()?);
        }
        set.build().ok().map(Self)
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.0.is_match(path.as_os_str().to_ascii_lowercase())
    }
}
