//! A proxy that signs people in, and names them in headers.

use std::net::IpAddr;

use http::{HeaderMap, HeaderName};
use ipnet::IpNet;

use super::identity::User;
use crate::config::access::{ProxySettings, SettingsError};

pub struct Proxy {
    networks: Vec<IpNet>,
    user_header: HeaderName,
    groups_header: HeaderName,
}

impl Proxy {
    pub fn new(settings: &ProxySettings) -> Result<Self, SettingsError> {
        let (user_header, groups_header) = settings.headers()?;
        Ok(Self { networks: settings.networks()?, user_header, groups_header })
    }

    /// The error is a sentence on why the headers are not believed.
    pub fn user(&self, headers: &HeaderMap, peer: IpAddr) -> Result<User, String> {
        let peer = peer.to_canonical();
        if !self.networks.iter().any(|network| network.contains(&peer)) {
            return Err(format!("Open the report through its proxy: {peer} is not listed in access.proxy.from."));
        }
        let values = |name: &HeaderName| -> Vec<String> {
            headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned()).collect()
        };
        // A second line would be the client's own, which the proxy has failed to take out.
        match (values(&self.user_header).as_slice(), values(&self.groups_header).as_slice()) {
            ([name], groups @ ([] | [_])) if !name.is_empty() => Ok(User {
                name: Some(name.clone()),
                groups: groups.iter().flat_map(|line| line.split(',')).map(|group| group.trim().to_owned()).collect(),
            }),
            _ => Err(format!(
                "The proxy must send exactly one {} header, and at most one {} header.",
                self.user_header, self.groups_header
            )),
        }
    }
}
