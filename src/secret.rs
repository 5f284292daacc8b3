//! Passwords and tokens. They come from a variable or a file, never from a flag, which `ps` would show.

use std::{
    env, fmt, fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use aws_lc_rs::{
    constant_time::verify_slices_are_equal,
    digest::{SHA256, digest},
};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// Far above any list of tokens; stops a wrong path from filling memory.
const LARGEST_FILE: u64 = 1 << 20;

/// Has no `Display`, and a `Debug` that shows nothing.
#[derive(Clone)]
pub struct Secret(String);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}", .0.display())]
    Unreadable(PathBuf, #[source] io::Error),
    #[error("{} is empty", .0.display())]
    Empty(PathBuf),
    #[error("{} is too large to hold a password or token", .0.display())]
    TooLarge(PathBuf),
    #[error("{0} is not UTF-8")]
    NotText(String),
}

impl Secret {
    /// Drops surrounding white space, such as the line break that `echo` adds.
    pub fn new(text: &str) -> Self {
        Self(text.trim().to_owned())
    }

    /// From the file if one is named, else from the variable. An empty variable counts as unset.
    pub fn load(variable: &str, file: Option<&Path>) -> Result<Option<Self>, Error> {
        match (file, env::var(variable)) {
            (Some(file), _) => Self::from_file(file).map(Some),
            (None, Ok(text)) => Ok(Some(Self::new(&text)).filter(|secret| !secret.0.is_empty())),
            (None, Err(env::VarError::NotPresent)) => Ok(None),
            (None, Err(env::VarError::NotUnicode(_))) => Err(Error::NotText(variable.to_owned())),
        }
    }

    pub fn from_file(path: &Path) -> Result<Self, Error> {
        let unreadable = |error| Error::Unreadable(path.into(), error);
        let file = fs::File::open(path).map_err(unreadable)?;
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        let mut text = String::new();
        if decoded.take(LARGEST_FILE).read_to_string(&mut text).map_err(unreadable)? as u64 == LARGEST_FILE {
            return Err(Error::TooLarge(path.into()));
        }
        Some(Self::new(&text)).filter(|secret| !secret.0.is_empty()).ok_or_else(|| Error::Empty(path.into()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// In constant time. Hashes are compared, so that not even the length shows.
    pub fn matches(&self, offered: &str) -> bool {
        verify_slices_are_equal(&hash(self.expose()), &hash(offered)).is_ok()
    }
}

/// 256 bits from the system's generator, as text that is safe in a cookie and in a URL.
pub(crate) fn random() -> String {
    let mut bytes = [0; 32];
    aws_lc_rs::rand::fill(&mut bytes).expect("AWS-LC aborts if the system has no randomness, and never fails");
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

/// SHA-256.
pub(crate) fn hash(text: &str) -> Vec<u8> {
    digest(&SHA256, text.as_bytes()).as_ref().to_vec()
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from_bytes(bytes: &[u8]) -> Result<Secret, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        Secret::from_file(file.path())
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        for bytes in [&b"key\n"[..], b"\xef\xbb\xbfkey\r\n", b"\xff\xfek\0e\0y\0\r\0\n\0"] {
            assert_eq!(from_bytes(bytes).unwrap().expose(), "key");
        }
        assert!(matches!(from_bytes(b"\n"), Err(Error::Empty(_))));
        assert!(matches!(from_bytes(&[b'a'; 2 << 20]), Err(Error::TooLarge(_))));
    }

    #[test]
    fn a_secret_matches_only_itself_and_never_prints() {
        let secret = Secret::new("sesame");
        assert!(secret.matches("sesame") && !secret.matches("sesam") && !secret.matches(""));
        assert_eq!(format!("{secret:?}"), "Secret(..)");
    }
}
