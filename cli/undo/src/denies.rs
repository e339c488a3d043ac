//! The files that the policy denies, which no snapshot holds.

use std::{path::Path, sync::OnceLock};

use byleave_domain::ids;
use byleave_policy::{FileKind, Restriction, Watchlist};
use byleave_proto::v1::RunRules;
use byleave_sandbox::{Files, Rules};

pub struct Denies<'a> {
    files: Files<'a>,
    watchlists: Vec<Watchlist>,
    /// Changes when the answers may.
    pub digest: String,
}

impl<'a> Denies<'a> {
    pub fn new(compiled: &'a Rules, rules: &RunRules) -> Self {
        let RunRules { place, layers, managed, inherited, .. } = rules;
        let place = place.as_ref().map(|place| (&place.machine, &place.run_dir));
        let source = format!("{:?}", (place, layers, managed, inherited));
        let files = compiled.files(&[]);
        let digest = ids::digest(&[env!("CARGO_PKG_VERSION"), &source]);
        Self { watchlists: files.watchlists(), files, digest }
    }

    /// Whether the file at this absolute path may not be read. `in_its_dir` keeps the answer for
    /// the files beside it that no rule singles out.
    pub fn deny(&self, path: &Path, in_its_dir: &OnceLock<bool>) -> bool {
        let denied = |path, kind| {
            let restriction = self.files.reading(path, kind);
            matches!(restriction, Restriction::Denied | Restriction::DeniedByDefault)
        };
        let text = path.to_string_lossy();
        let may_be = self.watchlists.iter().any(|watchlist| watchlist.matches(&text))
            || *in_its_dir
                .get_or_init(|| denied(path.parent().unwrap_or(path), FileKind::Directory));
        may_be && denied(path, FileKind::File)
    }
}
