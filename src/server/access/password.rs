//! The shared password, and the brake on guessing it.

use std::{
    collections::HashMap,
    net::IpAddr,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use crate::secret::Secret;

pub const WINDOW: Duration = Duration::from_secs(60);
const FAILURES_PER_WINDOW: u32 = 10;
/// While this many addresses are guessing, no further one may begin.
const TRACKED_ADDRESSES: usize = 1_000;

pub struct Password {
    secret: Secret,
    /// By the address of the connection: a header such as X-Forwarded-For is the guesser's to choose.
    failures: Mutex<HashMap<IpAddr, Failures>>,
}

struct Failures {
    since: Instant,
    count: u32,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Attempt {
    Right,
    Wrong,
    /// Not compared at all, since any answer would let the guessing go on.
    TooMany,
}

impl Password {
    pub fn new(secret: Secret) -> Self {
        Self { secret, failures: Mutex::default() }
    }

    pub fn attempt(&self, offered: &str, from: IpAddr, now: Instant) -> Attempt {
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        failures.retain(|_, failures| now.duration_since(failures.since) < WINDOW);
        let is_full = failures.len() >= TRACKED_ADDRESSES;
        if failures.get(&from).map_or(is_full, |failures| failures.count >= FAILURES_PER_WINDOW) {
            return Attempt::TooMany;
        }
        if self.secret.matches(offered.trim()) {
            return Attempt::Right;
        }
        failures.entry(from).or_insert(Failures { since: now, count: 0 }).count += 1;
        tracing::warn!(%from, "wrong password");
        Attempt::Wrong
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_wrong_guesses_stop_that_address_for_a_minute() {
        let (password, now) = (Password::new(Secret::new("open sesame")), Instant::now());
        let [guesser, other] = [[127, 0, 0, 2], [127, 0, 0, 3]].map(IpAddr::from);
        for _ in 0..10 {
            assert_eq!(password.attempt("guess", guesser, now), Attempt::Wrong);
        }
        assert_eq!(password.attempt("open sesame", guesser, now), Attempt::TooMany);
        assert_eq!(password.attempt("open sesame", other, now), Attempt::Right);
        assert_eq!(password.attempt("open sesame", guesser, now + WINDOW), Attempt::Right);
    }
}
