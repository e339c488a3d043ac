//! The `byleave` binary.

/// A server spends much of its time allocating, from several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    byleave::main()
}
