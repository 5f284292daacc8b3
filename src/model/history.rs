//! Usage over time.

use serde::{Deserialize, Serialize};

/// Past usage of one container, as a snapshot carries it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageRecord {}
