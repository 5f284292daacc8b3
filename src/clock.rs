//! The one place that reads the wall clock. All else takes the time as an argument.

use crate::model::Time;

pub fn now() -> Time {
    chrono::Utc::now()
}
