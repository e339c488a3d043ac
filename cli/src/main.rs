//! The `byleave` binary.

fn main() -> std::process::ExitCode {
    byleave::main()
}
