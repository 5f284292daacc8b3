//! Who is signed in. Requests are checked in memory, and the database keeps a copy for the next start.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
};

use chrono::TimeDelta;

use super::identity::User;
use crate::{
    model::Time,
    secret,
    store::{Result, Store, sessions},
};

/// Beyond this many, the oldest session gives way.
const CAPACITY: usize = 10_000;

pub struct Sessions {
    pub lifetime: TimeDelta,
    /// A hash of who is let in. It goes into each key, so that a new password or list of groups ends all sessions.
    terms: Vec<u8>,
    /// Keyed by hash, so that neither the time of a look-up nor the database gives away an id.
    started: Mutex<HashMap<Vec<u8>, (Time, User)>>,
    store: OnceLock<Store>,
}

impl Sessions {
    pub fn new(lifetime: TimeDelta, terms: &str) -> Self {
        Self { lifetime, terms: secret::hash(terms), started: Mutex::default(), store: OnceLock::new() }
    }

    /// Takes up the sessions in this database, and keeps new ones there.
    pub async fn keep_in(&self, store: &Store) -> Result<()> {
        _ = self.store.set(store.clone());
        let stored = sessions::all(&mut *store.read().await?).await?;
        self.lock().extend(stored.into_iter().map(|(key, start, user)| (key, (start, user))));
        Ok(())
    }

    /// Returns the id for the cookie.
    pub async fn start(&self, user: User, now: Time) -> String {
        let id = secret::random();
        let key = self.key(&id);
        let ended: Vec<Vec<u8>> = {
            let mut started = self.lock();
            let oldest = started.values().map(|(start, _)| *start).min().filter(|_| started.len() >= CAPACITY);
            let has_ended =
                |_: &Vec<u8>, (start, _): &mut (Time, User)| now - *start >= self.lifetime || Some(*start) == oldest;
            let ended = started.extract_if(has_ended).map(|(key, _)| key).collect();
            started.insert(key.clone(), (now, user.clone()));
            ended
        };
        // The session works all the same, until the next start.
        _ = self
            .write(Some((&key, now, &user)), &ended)
            .await
            .inspect_err(|error| tracing::warn!(%error, "cannot store a session"));
        id
    }

    /// `None` unless the session is live.
    pub fn user(&self, id: &str, now: Time) -> Option<User> {
        self.lock().get(&self.key(id)).filter(|(start, _)| now - *start < self.lifetime).map(|(_, user)| user.clone())
    }

    pub async fn end(&self, id: &str) {
        let key = self.key(id);
        let was_known = self.lock().remove(&key).is_some();
        if was_known && let Err(error) = self.write(None, &[key]).await {
            tracing::error!(%error, "cannot delete a session, so a restart would bring it back");
        }
    }

    async fn write(&self, started: Option<(&[u8], Time, &User)>, ended: &[Vec<u8>]) -> Result<()> {
        let Some(store) = self.store.get() else { return Ok(()) };
        let mut db = store.write().await?;
        if let Some((key, time, user)) = started {
            sessions::add(&mut db, key, time, user).await?;
        }
        for key in ended {
            sessions::remove(&mut db, key).await?;
        }
        Ok(db.commit().await?)
    }

    fn key(&self, id: &str) -> Vec<u8> {
        secret::hash(&format!("{:x?}{id}", self.terms))
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Vec<u8>, (Time, User)>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_session_lasts_until_it_expires_or_is_ended() {
        let (sessions, now) = (Sessions::new(TimeDelta::seconds(60), ""), Time::UNIX_EPOCH);
        let (kept, ended) = (sessions.start(User::default(), now).await, sessions.start(User::default(), now).await);
        sessions.end(&ended).await;
        assert!(sessions.user(&kept, now + TimeDelta::seconds(59)).is_some());
        assert!(sessions.user(&kept, now + TimeDelta::seconds(60)).is_none());
        assert!(sessions.user(&ended, now).is_none() && sessions.user("", now).is_none());
    }
}
