//! Where a command reads from: a database, or a server.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{
    config::Config,
    questions::{self, About, Answer, Question, Request, client::Client},
    report::{Rights, Store},
    secret::Secret,
    web::AppState,
};

#[derive(Clone, Debug, clap::Args)]
pub struct ServerArgs {
    /// Ask the podledger server at this address instead of a database, with the token in PODLEDGER_READ_TOKEN
    #[arg(long, env = "PODLEDGER_SERVER", value_name = "URL", conflicts_with = "path", hide_env_values = true)]
    server: Option<String>,
    /// A file that holds the read token
    #[arg(long, env = "PODLEDGER_READ_TOKEN_FILE", value_name = "FILE")]
    read_token_file: Option<PathBuf>,
    /// PEM certificates to trust for the server, besides the system's
    #[arg(long, env = "PODLEDGER_SERVER_CA_FILE", value_name = "FILE")]
    server_ca_file: Option<PathBuf>,
}

impl ServerArgs {
    pub fn is_given(&self) -> bool {
        self.server.is_some()
    }

    /// `None` without `--server`.
    pub fn client(&self) -> Result<Option<Client>> {
        let Some(address) = &self.server else { return Ok(None) };
        let token = Secret::load("PODLEDGER_READ_TOKEN", self.read_token_file.as_deref())?;
        Ok(Some(Client::new(address, token, self.server_ca_file.as_deref())?))
    }

    /// Asks the server if there is one, else the database, and tells the notes of the answer.
    pub async fn ask(&self, database: &Path, config: &Config, about: About, question: Question) -> Result<Answer> {
        let request = Request { about, question };
        let answer = match self.client()? {
            Some(client) => client.ask(&request).await?,
            None => {
                let app = AppState::new(Store::read_only(database).await?, config.clone());
                let answer = questions::answer(request, &app, &Rights::ALL).await;
                app.store.close().await;
                answer?
            }
        };
        answer.notes.iter().for_each(super::tell);
        Ok(answer)
    }
}
