use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    // Fails only if a provider is installed already.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    podledger::cli::run().await
}
