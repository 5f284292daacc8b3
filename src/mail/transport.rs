//! Hands one mail to the SMTP server, and tells apart the ways in which that fails.

use std::{fmt::Display, fs, time::Duration};

use lettre::{
    address::Envelope,
    transport::smtp::{
        self,
        authentication::{Credentials, DEFAULT_MECHANISMS},
        client::{AsyncSmtpConnection, Certificate, CertificateStore, TlsParameters},
        extension::ClientId,
    },
};
use tokio::time::timeout;

use super::settings::{PASSWORD_VARIABLE, Security, SettingError, Settings, Smtp};
use crate::{model::text, push::http::causes, secret::Secret};

/// Once the mail is accepted nothing depends on the goodbye.
const GOODBYE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// No mail can pass now, whoever it is for.
    #[error("{0}")]
    Server(String),
    /// This mail may pass later.
    #[error("{0}")]
    Temporary(String),
    /// The server will not take this mail.
    #[error("{0}")]
    Refused(String),
}

#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Failed(#[from] Failure),
}

/// Connects and logs in as a delivery would, and sends nothing. Says what worked.
pub async fn probe(settings: &Settings) -> Result<String, ProbeError> {
    let transport = Transport::new(&settings.smtp)?;
    let _ = timeout(GOODBYE, transport.connect().await?.abort()).await;
    let security = match settings.smtp.security {
        Security::StartTls => "with STARTTLS",
        Security::Tls => "with TLS",
        Security::Plain => "without encryption",
    };
    let login = settings.smtp.username.as_ref().map(|name| format!(", and accepts the login of {name}"));
    Ok(format!("{} answers {security}{}", transport.server(), login.unwrap_or_default()))
}

pub struct Transport {
    settings: Smtp,
}

impl Transport {
    /// Fails if the password or the CA cannot be read. Each connection reads them anew, so they can rotate.
    pub fn new(settings: &Smtp) -> Result<Self, SettingError> {
        let transport = Self { settings: settings.clone() };
        transport.password()?;
        transport.tls()?;
        Ok(transport)
    }

    /// The longest that [`Self::send`] can take.
    pub fn patience(&self) -> Duration {
        self.settings.timeout * 2 + GOODBYE
    }

    /// Returns the server's reply, which usually names the mail in its queue.
    pub async fn send(&self, envelope: &Envelope, message: &[u8]) -> Result<String, Failure> {
        let mut connection = self.connect().await?;
        let outcome = timeout(self.settings.timeout, connection.send(envelope, message)).await;
        let reply = outcome.map_err(|_| Failure::Temporary(self.silence()))?.map_err(|error| self.classify(&error))?;
        let _ = timeout(GOODBYE, connection.abort()).await;
        Ok(self.loggable(format!("{} {}", reply.code(), reply.first_line().unwrap_or_default())))
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, Failure> {
        let opened = timeout(self.settings.timeout, self.open()).await;
        opened.unwrap_or_else(|_| Err(self.silence())).map_err(Failure::Server)
    }

    async fn open(&self) -> Result<AsyncSmtpConnection, String> {
        let password = self.password().map_err(|error| error.to_string())?;
        let tls = self.tls().map_err(|error| error.to_string())?;
        let (at_once, upgrade) = if self.settings.security == Security::Tls { (tls, None) } else { (None, tls) };
        let (address, hello) = ((self.settings.host.as_str(), self.settings.port()), ClientId::default());
        let connecting = AsyncSmtpConnection::connect_tokio1(address, None, &hello, at_once, None);
        let mut connection = connecting.await.map_err(|error| self.explain("cannot connect to", &error))?;
        if let Some(tls) = upgrade {
            connection.starttls(tls, &hello).await.map_err(|error| self.explain("cannot start TLS with", &error))?;
        }
        if let Some((username, password)) = self.settings.username.clone().zip(password) {
            let login = connection.auth(DEFAULT_MECHANISMS, &Credentials::new(username, password)).await;
            login.map_err(|error| self.explain("cannot log in to", &error))?;
        }
        Ok(connection)
    }

    fn classify(&self, error: &smtp::Error) -> Failure {
        let wants_login_or_tls = error.status().is_some_and(|code| matches!(u16::from(code), 530 | 534 | 535 | 538));
        if wants_login_or_tls {
            Failure::Server(self.explain("not allowed to send through", error))
        } else if error.is_permanent() || error.is_client() {
            Failure::Refused(self.explain("refused by", error))
        } else {
            Failure::Temporary(self.explain("not accepted for now by", error))
        }
    }

    fn explain(&self, what: &str, error: &smtp::Error) -> String {
        let cause = std::error::Error::source(error).map_or_else(|| error.to_string(), ToString::to_string);
        let code = error.status().map(|code| format!("{code} ")).unwrap_or_default();
        let hint = match &cause {
            cause if cause.contains("UnknownIssuer") => " (a private CA goes in mail.smtp.ca_file)",
            cause if cause.contains("corrupt message") => " (this port may want `security: starttls`)",
            _ => "",
        };
        self.loggable(format!("{what} {}: {code}{cause}{hint}", self.server()))
    }

    fn silence(&self) -> String {
        let hint = match (self.settings.port(), self.settings.security) {
            (465, Security::StartTls | Security::Plain) => " (port 465 usually wants `security: tls`)",
            _ => "",
        };
        format!("no answer from {} within {}{hint}", self.server(), humantime::format_duration(self.settings.timeout))
    }

    /// A server may say anything, at any length, and some repeat what they were sent.
    fn loggable(&self, words: impl Display) -> String {
        use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
        let mut words = words.to_string();
        if let (Some(username), Ok(Some(password))) = (&self.settings.username, self.password()) {
            for secret in [BASE64.encode(format!("\0{username}\0{password}")), BASE64.encode(&password), password] {
                words = words.replace(&secret, "***");
            }
        }
        text::printable(&words).chars().take(400).collect()
    }

    fn server(&self) -> String {
        format!("{}:{}", self.settings.host, self.settings.port())
    }

    fn password(&self) -> Result<Option<String>, SettingError> {
        if self.settings.username.is_none() {
            return Ok(None);
        }
        let variable = self.settings.password_env.as_deref().unwrap_or(PASSWORD_VARIABLE);
        let file = self.settings.password_file.as_deref();
        let key = if file.is_some() { "smtp.password_file" } else { "smtp.password_env" };
        let unset =
            || SettingError::new("smtp.username", format!("needs a password in {variable} or mail.smtp.password_file"));
        let password = Secret::load(variable, file).map_err(|error| SettingError::new(key, causes(&error)))?;
        Ok(Some(password.ok_or_else(unset)?.expose().to_owned()))
    }

    fn tls(&self) -> Result<Option<TlsParameters>, SettingError> {
        if self.settings.security == Security::Plain {
            return Ok(None);
        }
        let builder = TlsParameters::builder(self.settings.host.clone());
        let Some(path) = &self.settings.ca_file else {
            let problem = |error| format!("is needed, as the system's CA certificates cannot be used: {error}");
            return builder.build().map(Some).map_err(|error| SettingError::new("smtp.ca_file", problem(error)));
        };
        let refuse = |error: &dyn Display| SettingError::new("smtp.ca_file", format!("{}: {error}", path.display()));
        let pem = fs::read(path).map_err(|error| refuse(&error))?;
        let authority = Certificate::from_pem(pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem));
        let builder = builder.certificate_store(CertificateStore::None);
        authority.and_then(|own| builder.add_root_certificate(own).build()).map(Some).map_err(|error| refuse(&error))
    }
}
