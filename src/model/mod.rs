//! Small own types for what is read from a cluster and concluded about it. No I/O, no clock.
//!
//! A [`Snapshot`] holds [`Object`]s. Pods and controllers share their [`PodTemplate`]s. The serde
//! form of these types is both the push format and the stored form, so a field may be added with a
//! default, but not renamed.

pub(crate) mod alert;
mod autoscaler;
mod budget;
mod controller_status;
mod coverage;
pub(crate) mod duration;
mod event;
pub mod eviction;
mod explanation;
mod finding;
mod heap;
pub mod history;
pub mod incident;
mod labels;
pub(crate) mod names;
mod node;
mod objects;
mod own_parts;
mod placement;
mod pod;
mod prices;
pub(crate) mod proposal;
mod quantity;
pub mod resilience;
mod resources;
mod rule;
mod selector;
mod snapshot;
mod spec;
mod suppression;
pub mod text;
pub(crate) mod triage;
mod volume;
mod workload;

pub use autoscaler::*;
pub use budget::*;
pub use controller_status::*;
pub use coverage::*;
pub use event::*;
pub use explanation::*;
pub(crate) use finding::key as finding_key;
pub use finding::*;
pub use heap::*;
pub use labels::Labels;
pub use node::*;
pub use objects::*;
pub(crate) use own_parts::IDENTITY_LABELS;
pub use placement::*;
pub use pod::*;
pub use prices::Prices;
pub use quantity::*;
pub use resources::*;
pub use rule::*;
pub use selector::*;
pub use snapshot::*;
pub use spec::*;
pub use suppression::*;
pub use volume::*;
pub use workload::*;

/// An instant in UTC.
pub type Time = chrono::DateTime<chrono::Utc>;

/// Keeps defaults out of the serde form, which most fields hold most of the time.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An enum of the API that keeps a value it does not know, so that `check` can quote the typo.
macro_rules! open_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        #[serde(from = "String", into = "String")]
        pub enum $name {
            $($variant,)+
            Unknown(String),
        }

        impl $name {
            /// The values that the API accepts.
            pub const KNOWN: &[&str] = &[$(stringify!($variant)),+];

            pub fn as_str(&self) -> &str {
                match self {
                    $(Self::$variant => stringify!($variant),)+
                    Self::Unknown(text) => text,
                }
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                match text.as_str() {
                    $(stringify!($variant) => Self::$variant,)+
                    _ => Self::Unknown(text),
                }
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> Self {
                value.as_str().to_owned()
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}
pub(crate) use open_enum;
