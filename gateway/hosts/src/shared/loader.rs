//! Variables with which a repository could run its code inside a hook before byleave starts.

/// Those of the dynamic loader. An empty one counts as unset.
pub const LOADER: &[&str] = &[
    "LD_PRELOAD",
    "LD_AUDIT",
    "LD_LIBRARY_PATH",
    "GCONV_PATH",
    "DYLD_INSERT_LIBRARIES",
    "DYLD_LIBRARY_PATH",
    "DYLD_FRAMEWORK_PATH",
];

/// Those of bash, likewise.
pub const BASH: &[&str] = &["BASH_ENV", "BASHOPTS", "SHELLOPTS"];
