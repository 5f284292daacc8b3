use std::process::ExitCode;

/// glibc's allocator keeps what one thread freed from the others, so each push would add to the server's memory.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    // Fails only if a provider is installed already.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    podledger::cli::run().await
}
