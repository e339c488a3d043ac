//! What a command needs of the system and of the home directory.

/// Read-only, with how many levels of each are searched for denied files.
pub const SYSTEM: &[(&str, usize)] = &[
    ("/usr", 0),
    ("/bin", 0),
    ("/sbin", 0),
    ("/lib", 0),
    ("/lib32", 0),
    ("/lib64", 0),
    ("/libx32", 0),
    ("/etc", 2),
    ("/etc/resolv.conf", 0),
    ("/opt", 2),
    ("/sys", 0),
    ("/nix/store", 0),
    ("/gnu/store", 0),
    ("/snap", 0),
    ("/run/current-system", 0),
    ("/home/linuxbrew/.linuxbrew", 0),
    ("/var/lib/ca-certificates", 0),
];

/// What only root reads. In the sandbox root has no capabilities, but it still owns these.
pub const ROOTS_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/kubernetes",
    "/etc/letsencrypt",
    "/etc/NetworkManager/system-connections",
    "/etc/pki/tls/private",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/wireguard",
];

/// Never shown, whatever the policy allows: other processes, devices and the sockets of services.
pub const NEVER_SHOWN: &[&str] = &["/proc", "/dev", "/run", "/sys", "/boot"];

/// A directory of a tool's: a variable that may move it, its default from the home directory, and
/// the paths in it that are meant. An empty path is all of it.
pub struct Place(pub &'static str, pub &'static str, pub &'static [&'static str]);

const ALL: &[&str] = &[""];

/// Read-only. A tool's sign-in is never among these.
pub const TOOLCHAINS: &[Place] = &[
    Place("CARGO_HOME", ".cargo", &["bin", "config.toml", "config"]),
    Place("RUSTUP_HOME", ".rustup", ALL),
    Place("NVM_DIR", ".nvm", ALL),
    Place("FNM_DIR", ".local/share/fnm", ALL),
    Place("VOLTA_HOME", ".volta", ALL),
    Place("BUN_INSTALL", ".bun", &["bin", "install/global"]),
    Place("DENO_INSTALL", ".deno", &["bin"]),
    Place("PYENV_ROOT", ".pyenv", ALL),
    Place("VIRTUAL_ENV", "", ALL),
    Place("CONDA_PREFIX", "", ALL),
    Place("PYTHONUSERBASE", ".local", &["lib"]),
    Place(
        "XDG_DATA_HOME",
        ".local/share",
        &["uv/python", "mise/installs", "virtualenvs", "gem/ruby"],
    ),
    Place(
        "XDG_CONFIG_HOME",
        ".config",
        &["mise/config.toml", "go/env", "pip/pip.conf", "uv/uv.toml"],
    ),
    Place(
        "XDG_CACHE_HOME",
        ".cache",
        &["ms-playwright", "puppeteer", "Cypress", "pypoetry", "pre-commit"],
    ),
    Place("GOROOT", "", ALL),
    Place("JAVA_HOME", "", ALL),
    Place("ANDROID_HOME", "", ALL),
    Place("DOTNET_ROOT", "", ALL),
    Place("SDKMAN_DIR", ".sdkman", &["candidates"]),
    Place("RBENV_ROOT", ".rbenv", ALL),
    Place("ASDF_DATA_DIR", ".asdf", ALL),
    Place("", "", &[".rvm", ".ghcup", ".opam", ".elan", ".juliaup", ".tool-versions"]),
    Place("SSL_CERT_FILE", "", ALL),
    Place("NODE_EXTRA_CA_CERTS", "", ALL),
];

/// Writable for a command, and unchanged for the person. They hold only what was downloaded or built.
pub const CACHES: &[Place] = &[
    Place("CARGO_HOME", ".cargo", &["registry", "git"]),
    Place("npm_config_cache", ".npm", &["_cacache"]),
    Place("GOPATH", "go", &["pkg"]),
    Place("XDG_CACHE_HOME", ".cache", &["pip", "uv", "yarn", "node", "deno", "go-build"]),
    Place("XDG_DATA_HOME", ".local/share", &["pnpm/store"]),
    Place("BUN_INSTALL", ".bun", &["install/cache"]),
    Place("", ".yarn", &["berry"]),
    Place("", ".m2", &["repository", "wrapper"]),
    Place("GRADLE_USER_HOME", ".gradle", &["caches", "wrapper"]),
    Place("", ".nuget", &["packages"]),
    Place("CARGO_TARGET_DIR", "", ALL),
];

/// Writable too, but they start empty, since the person's may hold a sign-in or a history.
pub const SCRATCH: &[Place] = &[
    Place("XDG_CACHE_HOME", ".cache", ALL),
    Place("XDG_STATE_HOME", ".local/state", ALL),
    Place("npm_config_cache", ".npm", ALL),
    Place("GRADLE_USER_HOME", ".gradle", ALL),
    Place("", "", &[".dotnet", ".ivy2", ".sbt", ".bundle", ".hex", ".node-gyp"]),
];

/// Without overlays, a cache with this name starts as links to the person's, this many levels down.
pub const LINKED_CACHE: (&str, &[(&str, usize)]) =
    ("registry", &[("cache", 2), ("src", 2), ("index", 6)]);

/// The `bin` of a directory that has one of these needs the rest of that directory.
pub const INSTALL_MARKS: &[&str] = &["pyvenv.cfg", "conda-meta", "lib", "libexec", "lib64"];

/// Where package managers put others' code, whose editor and agent settings nothing loads.
pub const PACKAGE_DIRECTORIES: &[&str] = &["node_modules", "site-packages"];

/// They name sockets and directories that the sandbox does not have.
pub const UNUSABLE_VARIABLES: &[&str] = &[
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "GPG_AGENT_INFO",
    "SSH_AGENT_PID",
    "SSH_AUTH_SOCK",
    "TEMP",
    "TMP",
    "TMUX",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
];
