//! Where `scan` and `watch` deliver what they saw.

use anyhow::Result;
use tokio::sync::OnceCell;

use super::{ClusterArg, DbArg};
use crate::{
    config::Config,
    ingest::{self, Receipt},
    model::{ScanHints, Snapshot},
    store::Store,
};

#[derive(Clone, Debug, clap::Args)]
pub struct DestinationArgs {
    #[command(flatten)]
    db: DbArg,
    #[command(flatten)]
    cluster: ClusterArg,
}

pub struct Destination {
    args: DestinationArgs,
    config: Config,
    /// Opened when first needed, so that a scan that fails creates no file.
    store: OnceCell<Store>,
}

impl Destination {
    pub fn new(args: DestinationArgs, config: Config) -> Result<Self> {
        Ok(Self { args, config, store: OnceCell::new() })
    }

    pub async fn hints(&self) -> Result<ScanHints> {
        let store = if self.args.db.path.exists() { Some(self.store().await?) } else { None };
        Ok(ingest::hints(store, &self.config, self.args.cluster.name.as_deref()).await?)
    }

    pub async fn deliver(&self, snapshot: Snapshot) -> Result<Receipt> {
        Ok(ingest::ingest(self.store().await?, &self.config, self.args.cluster.name.as_deref(), snapshot).await?)
    }

    pub async fn close(self) {
        if let Some(store) = self.store.get() {
            store.close().await;
        }
    }

    async fn store(&self) -> Result<&Store> {
        Ok(self.store.get_or_try_init(|| Store::create(&self.args.db.path)).await?)
    }
}
