//! Who is signed in. Sessions live in memory: signing out really ends one, and a restart ends all.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use aws_lc_rs::digest::{SHA256, digest};
use openidconnect::CsrfToken;

/// Beyond this many, the oldest session gives way.
const CAPACITY: usize = 10_000;

pub struct Sessions {
    pub lifetime: Duration,
    /// Keyed by digest, so that the time of a look-up says nothing about an id.
    started: Mutex<HashMap<Vec<u8>, Instant>>,
}

impl Sessions {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, started: Mutex::default() }
    }

    /// Returns the id for the cookie.
    pub fn start(&self, now: Instant) -> String {
        let id = CsrfToken::new_random_len(32).into_secret();
        let mut started = self.lock();
        started.retain(|_, start| now.duration_since(*start) < self.lifetime);
        if started.len() >= CAPACITY {
            let oldest = started.values().min().copied();
            started.retain(|_, start| Some(*start) != oldest);
        }
        started.insert(key(&id), now);
        id
    }

    pub fn is_live(&self, id: &str, now: Instant) -> bool {
        self.lock().get(&key(id)).is_some_and(|start| now.duration_since(*start) < self.lifetime)
    }

    pub fn end(&self, id: &str) {
        self.lock().remove(&key(id));
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Vec<u8>, Instant>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn key(id: &str) -> Vec<u8> {
    digest(&SHA256, id.as_bytes()).as_ref().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_lasts_until_it_expires_or_is_ended() {
        let (sessions, now) = (Sessions::new(Duration::from_secs(60)), Instant::now());
        let (kept, ended) = (sessions.start(now), sessions.start(now));
        sessions.end(&ended);
        assert!(sessions.is_live(&kept, now + Duration::from_secs(59)));
        assert!(!sessions.is_live(&kept, now + Duration::from_secs(60)));
        assert!(!sessions.is_live(&ended, now) && !sessions.is_live("", now));
    }
}
