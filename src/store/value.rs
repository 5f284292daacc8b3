//! What a column can hold, and how the types of `model` are stored.

use std::hash::Hash;

use serde::Serialize;
use sqlx::{
    Arguments, Decode, Sqlite, Type,
    error::BoxDynError,
    sqlite::{SqliteArguments, SqliteTypeInfo, SqliteValueRef},
};
use strum::VariantArray;

use super::{Error, Result};
use crate::model::{Bytes, Millicores, Origin, Phase, QosClass, Role, Severity, Time, incident::Cause};

/// What a column can hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Integer(i64),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
    /// Why [`Value::json`] failed. A statement that binds it fails, and no row holds it.
    Unencodable(String),
}

/// A `Vec<Value>` from anything that converts.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::store::value::Value::from($value)),*] };
}
pub(crate) use values;

impl Value {
    pub fn json(value: &impl Serialize) -> Self {
        serde_json::to_string(value).map_or_else(|error| Self::Unencodable(error.to_string()), Self::Text)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            Self::Real(number) => Some(number.round() as i64),
            _ => None,
        }
    }

    /// JSON has no bytes, and no statement compares with any.
    pub(super) fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Integer(number) => (*number).into(),
            Self::Real(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
            Self::Null | Self::Blob(_) | Self::Unencodable(_) => serde_json::Value::Null,
        }
    }

    pub(super) fn bind(self, arguments: &mut SqliteArguments) -> Result<()> {
        let bound = match self {
            Self::Null => arguments.add(None::<i64>),
            Self::Integer(number) => arguments.add(number),
            Self::Real(number) => arguments.add(number),
            Self::Text(text) => arguments.add(text),
            Self::Blob(bytes) => arguments.add(bytes),
            Self::Unencodable(cause) => return Err(Error::Encoding(cause)),
        };
        bound.map_err(|error| Error::Sql(error.to_string()))
    }
}

impl Hash for Value {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::mem::discriminant(self).hash(state);
        match self {
            Self::Null => {}
            Self::Integer(number) => number.hash(state),
            Self::Real(number) => number.to_bits().hash(state),
            Self::Text(text) | Self::Unencodable(text) => text.hash(state),
            Self::Blob(bytes) => bytes.hash(state),
        }
    }
}

/// Tells whether a row has changed. It may differ between builds, which only costs a rewrite.
pub fn hash_of(value: &impl Hash) -> i64 {
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    value.hash(&mut hasher);
    hasher.digest() as i64
}

macro_rules! into_value {
    ($($type:ty => $convert:expr;)+) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )+};
}

into_value! {
    i64 => Self::Integer;
    i32 => |number| Self::Integer(i64::from(number));
    u32 => |number| Self::Integer(i64::from(number));
    bool => |flag| Self::Integer(i64::from(flag));
    usize => |number| Self::Integer(i64::try_from(number).unwrap_or(i64::MAX));
    f64 => Self::Real;
    String => Self::Text;
    &String => |text: &String| Self::Text(text.clone());
    &str => |text: &str| Self::Text(text.to_owned());
    Vec<u8> => Self::Blob;
    Time => |time: Time| Self::Integer(time.timestamp());
    Bytes => |bytes: Bytes| Self::Integer(bytes.0);
    Millicores => |cpu: Millicores| Self::Integer(cpu.0);
    Severity => |severity| Self::Integer(severity as i64);
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

/// Lets a row struct hold this type, which is stored as `$stored`.
macro_rules! decode_from {
    ($type:ty, $stored:ty, $convert:expr) => {
        impl Type<Sqlite> for $type {
            fn type_info() -> SqliteTypeInfo {
                <$stored as Type<Sqlite>>::type_info()
            }
            fn compatible(_: &SqliteTypeInfo) -> bool {
                true
            }
        }
        impl<'r> Decode<'r, Sqlite> for $type {
            fn decode(value: SqliteValueRef<'r>) -> Result<Self, BoxDynError> {
                $convert(<$stored as Decode<Sqlite>>::decode(value)?)
            }
        }
    };
}

// Through a float, since `total()` is the sum that cannot overflow. It is exact up to 8 PiB.
decode_from!(Bytes, f64, |number| Ok(Bytes(number as i64)));
decode_from!(Millicores, f64, |number| Ok(Millicores(number as i64)));
decode_from!(Severity, i64, |rank| severity_of(rank).ok_or_else(|| "not a severity".into()));

/// Severities are stored by rank, so that they sort.
pub fn severity_of(rank: i64) -> Option<Severity> {
    Severity::VARIANTS.get(usize::try_from(rank).ok()?).copied()
}

macro_rules! stored_by_name {
    ($($type:ty),+) => {$(
        decode_from!($type, String, |name: String| Ok(name.parse::<$type>()?));
        into_value! { $type => |value| Self::from(<&str>::from(value)); }
    )+};
}
stored_by_name!(Cause, Origin, Phase, QosClass, Role);
