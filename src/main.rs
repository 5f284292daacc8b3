use std::process::ExitCode;

/// With glibc's, other threads cannot reuse what one has freed, so each push would add to the server's memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    // Fails only if a provider is installed already.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    podledger::cli::run().await
}
