//! What people say of a finding.

use super::Time;

/// A finding has at most one of each, and is never both acknowledged and snoozed.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
pub enum Mark {
    /// Someone is on it. It is put aside until it is fixed.
    Acknowledge,
    /// It is put aside until a date.
    Snooze,
    Note,
    Ticket,
}

impl Mark {
    pub fn puts_aside(self) -> bool {
        matches!(self, Self::Acknowledge | Self::Snooze)
    }

    /// To stand before "by" and a name.
    pub fn participle(self) -> &'static str {
        match self {
            Self::Acknowledge => "Acknowledged",
            Self::Snooze => "Snoozed",
            Self::Note => "Note",
            Self::Ticket => "Ticket",
        }
    }
}

impl TryFrom<String> for Mark {
    type Error = strum::ParseError;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.parse()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    /// `text` is the reason, the note or the link. Only a snooze has an `until`.
    Set {
        mark: Mark,
        text: String,
        until: Option<Time>,
    },
    Undo(Mark),
}
