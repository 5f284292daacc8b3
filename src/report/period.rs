//! The ends of a report's period, as people type them.

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta};

use crate::model::Time;

/// A length before `until`, such as `7d`, or an instant. A date means the start of that day.
pub fn since(text: &str, until: Time) -> Result<Time, String> {
    if let Ok(length) = humantime::parse_duration(text) {
        let start = TimeDelta::from_std(length).ok().and_then(|length| until.checked_sub_signed(length));
        return Ok(start.unwrap_or_default().max(Time::default()));
    }
    // A period leaves out its first instant, and a day includes its own.
    let start = instant(text).or_else(|| Some(day(text)? - TimeDelta::seconds(1)));
    start.ok_or_else(|| format!("`{text}` is neither a length of time such as 7d nor a date such as 2026-01-31"))
}

/// An instant. A date means the end of that day.
pub fn until(text: &str) -> Result<Time, String> {
    let end = instant(text).or_else(|| Some(day(text)? + TimeDelta::seconds(86_399)));
    end.ok_or_else(|| format!("`{text}` is not a date such as 2026-01-31 or 2026-01-31T08:00:00Z"))
}

fn instant(text: &str) -> Option<Time> {
    let zoned = DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc());
    let from_a_form = || Some(NaiveDateTime::parse_from_str(text, "%Y-%m-%dT%H:%M").ok()?.and_utc());
    zoned.or_else(from_a_form).filter(is_plausible)
}

fn day(text: &str) -> Option<Time> {
    Some(NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()?.and_hms_opt(0, 0, 0)?.and_utc()).filter(is_plausible)
}

/// Far from the ends of what a time can hold, so that arithmetic on it cannot overflow.
fn is_plausible(time: &Time) -> bool {
    (1969..=9999).contains(&chrono::Datelike::year(time))
}

/// As JSON, CSV and links write a time.
pub fn rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_stand_for_whole_days_and_lengths_stop_at_1970() {
        let end = until("2026-01-31").unwrap();
        assert_eq!(rfc3339(end), "2026-01-31T23:59:59Z");
        assert_eq!(since("2026-01-31", end), since("1d", end));
        assert_eq!(since("99999999y", end), Ok(Time::default()));
        assert!(since("-3d", end).is_err() && until("+262142-12-31").is_err());
    }
}
