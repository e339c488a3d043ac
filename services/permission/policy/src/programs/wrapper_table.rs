//! The programs that run another command, and their own options.

/// How much a wrapper affects the evaluation of the command that it runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Trust {
    /// Only the inner command counts, unless a rule names the wrapper.
    Transparent,
    /// Transparent, and the command runs in this same shell.
    InShell,
    /// Transparent, and the command gets more arguments from its input.
    Appends,
    /// Evaluated itself; rules that name the inner command hold as well.
    Runner,
    /// Both are evaluated, and it asks, since it changes who runs the command, where or how.
    Opaque,
}

pub(super) struct Wrapper {
    pub names: &'static str,
    pub trust: Trust,
    pub flags: &'static str,
    /// Options that take a value.
    pub valued: &'static str,
    /// Options whose value is shell code.
    pub scripts: &'static str,
    /// Options with which no command runs.
    pub inert: &'static str,
    /// Options whose value is the directory to run in.
    pub directories: &'static str,
    /// Options whose value is a file that it reads or writes.
    pub files: &'static str,
    /// Its own operands, before the command.
    pub operands: usize,
    /// It joins its words and gives them to a shell.
    pub joins: bool,
}

const PLAIN: Wrapper = Wrapper {
    names: "",
    trust: Trust::Transparent,
    flags: "",
    valued: "",
    scripts: "",
    inert: "",
    directories: "",
    files: "",
    operands: 0,
    joins: false,
};
const OPAQUE: Wrapper = Wrapper { trust: Trust::Opaque, ..PLAIN };

#[rustfmt::skip]
pub(super) const WRAPPERS: &[Wrapper] = &[
    Wrapper { names: "command, builtin", trust: Trust::InShell, flags: "-p", inert: "-v -V", ..PLAIN },
    Wrapper { names: "exec", flags: "-c -l", valued: "-a", ..PLAIN },
    Wrapper { names: "env", flags: "- -i -0 -v --ignore-environment", valued: "-u --unset",
        scripts: "-S --split-string", directories: "-C --chdir", ..PLAIN },
    Wrapper { names: "timeout, gtimeout", flags: "-v --foreground --preserve-status --verbose",
        valued: "-k -s --kill-after --signal", operands: 1, ..PLAIN },
    Wrapper { names: "time", flags: "-p -v -l -a -q --verbose --portability --append", valued: "-f --format",
        files: "-o --output", ..PLAIN },
    Wrapper { names: "nice", valued: "-n --adjustment", ..PLAIN },
    Wrapper { names: "ionice", flags: "-t", valued: "-c -n --class --classdata", inert: "-p", ..PLAIN },
    Wrapper { names: "chrt, taskset", flags: "-a -b -c -f -i -o -r", inert: "-p", operands: 1, ..PLAIN },
    Wrapper { names: "stdbuf", valued: "-i -o -e --input --output --error", ..PLAIN },
    Wrapper { names: "setsid", flags: "-c -f -w --fork --wait", ..PLAIN },
    Wrapper { names: "nohup, busybox, unbuffer, chronic, noglob", ..PLAIN },
    Wrapper { names: "caffeinate", flags: "-d -i -m -s -u", valued: "-t -w", ..PLAIN },
    Wrapper { names: "flock", flags: "-n -s -x -e -o -u --nonblock --shared --exclusive",
        valued: "-w -E --timeout", scripts: "-c --command", operands: 1, ..PLAIN },
    Wrapper { names: "watch", flags: "-d -t -b -e -g -c -p --differences --color", valued: "-n --interval",
        joins: true, ..PLAIN },
    Wrapper { names: "xargs", trust: Trust::Appends, flags: "-0 -r -t -x -p -i --null --no-run-if-empty --verbose",
        valued: "-n -L -P -I -J -d -s -E --max-args --max-procs --max-lines --delimiter",
        files: "-a --arg-file", ..PLAIN },
    Wrapper { names: "sudo, doas, pkexec, run0", valued: "-u -g -p -C -h -U --user --group",
        flags: "-A -b -E -H -i -k -n -P -S -s --preserve-env --non-interactive --login --shell",
        directories: "-D --chdir", ..OPAQUE },
    Wrapper { names: "su, runuser, script", valued: "-s -u -g", scripts: "-c --command", operands: 1, ..OPAQUE },
    Wrapper { names: "chroot", operands: 1, ..OPAQUE },
    Wrapper { names: "nsenter, unshare, systemd-run, firejail", valued: "-t --target", ..OPAQUE },
    Wrapper { names: "eval", joins: true, ..OPAQUE },
    Wrapper { names: "parallel, rust-parallel, rush", valued: "-j -n -N -I --jobs", joins: true, ..OPAQUE },
    Wrapper { names: "strace, ltrace, valgrind, npx, bunx, uvx, npm exec, pnpm exec, pnpm dlx, yarn exec, \
        uv run, poetry run, pipenv run, bundle exec, mise exec, xcrun, corepack",
        trust: Trust::Runner, valued: "-e -o -p --package --with", ..PLAIN },
    Wrapper { names: "direnv exec, rustup run", trust: Trust::Runner, operands: 1, ..PLAIN },
    Wrapper { names: "cross-env, dotenv, asdf exec, xvfb-run, entr, git bisect run, conda run, mamba run, \
        micromamba run, pixi run, pdm run, hatch run, op run, doppler run",
        trust: Trust::Runner, valued: "-n -p -s --name --prefix", files: "-e --env-file", ..PLAIN },
    Wrapper { names: "git submodule foreach, tmux new, tmux new-session, tmux new-window, hyperfine",
        trust: Trust::Runner, valued: "-s -n -t -c -w -r --warmup --runs", joins: true, ..PLAIN },
    Wrapper { names: "nvm exec", trust: Trust::Runner, operands: 1, ..PLAIN },
    Wrapper { names: "nix develop, nix shell, nix-shell, cargo watch", trust: Trust::Runner,
        scripts: "-c -s --command --run --shell", operands: usize::MAX, ..PLAIN },
];
