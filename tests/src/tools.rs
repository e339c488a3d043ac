//! Where the programs and files that tests use are.

use std::{
    env,
    path::{Path, PathBuf},
};

/// The `byleave` binary that `BYLEAVE_TEST_BINARY` names, or that cargo built with this program.
pub fn byleave() -> PathBuf {
    if let Ok(named) = env::var("BYLEAVE_TEST_BINARY") {
        return repository(&named)
            .canonicalize()
            .unwrap_or_else(|error| panic!("{named}: {error}"));
    }
    let own = env::current_exe().unwrap();
    let binary =
        own.ancestors().skip(1).find(|dir| !dir.ends_with("deps")).unwrap().join("byleave");
    assert!(binary.exists(), "{} is missing; run `cargo test --workspace`", binary.display());
    binary
}

/// The pinned copy of `name`. One that happens to be on `PATH` is never used.
pub fn pinned(name: &str) -> PathBuf {
    let program = Path::new(&provided("BYLEAVE_TEST_TOOLS")).join(name);
    assert!(program.exists(), "{} is missing; run tests/full.sh", program.display());
    program
}

/// A file of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A variable that `tests/full.sh` sets.
pub(crate) fn provided(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run tests/full.sh"))
}

/// A standard utility of this system.
pub fn system(name: &str) -> Option<PathBuf> {
    env::split_paths(&env::var_os("PATH")?).map(|dir| dir.join(name)).find(|path| path.is_file())
}
