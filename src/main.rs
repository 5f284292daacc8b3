use std::process::ExitCode;

/// With glibc's, other threads cannot reuse what one has freed, so each push would add to the server's memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    podledger::cli::main()
}
