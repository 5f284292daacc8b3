//! What was asked for, by flags or in a URL, checked and turned into a scope and a selection.

use chrono::TimeDelta;
use strum::{VariantArray, VariantNames};

use super::period;
use crate::{
    model::{QosClass, Severity, incident::Cause, text},
    rules::{self, Family},
    store::{
        self, Db, Scope,
        clusters::{ChoiceError, ClusterRow},
        listing::{Kind, Listing, Sort},
    },
};

/// The period of `podledger report` and of the API, unless one is given.
pub const USUAL_DAYS: i64 = 30;

/// Asks for exactly this severity. The filter `severity` means that one or a worse one.
const ONLY_SEVERITY: &str = "only_severity";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The name of the parameter, and what is wrong with its value.
    #[error("{0}: {1}")]
    Invalid(&'static str, String),
    #[error("{0}")]
    Unknown(String),
    /// The name of a listing that the reader's rights do not allow.
    #[error("`{0}` tells of all teams, so only a reader of all teams may see it")]
    Withheld(&'static str),
    #[error("cannot write the report: {0}")]
    Output(std::io::Error),
    #[error(transparent)]
    Cluster(#[from] ChoiceError),
    #[error(transparent)]
    Store(#[from] store::Error),
}

/// The filters that every report takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filters<'a> {
    pub team: Option<&'a str>,
    pub namespace: Option<&'a str>,
    pub severity: Option<&'a str>,
    pub since: Option<&'a str>,
    pub until: Option<&'a str>,
}

impl Filters<'_> {
    #[doc(hidden)]
    pub async fn scope(self, db: &mut Db, cluster: &ClusterRow, usual_length: TimeDelta) -> Result<Scope, Error> {
        super::Reader::unrestricted(db).scope(cluster, self, usual_length).await
    }

    /// Checks all but the names of the team and the namespace.
    pub(super) fn applied_to(self, cluster: &ClusterRow, usual_length: TimeDelta) -> Result<Scope, Error> {
        let mut scope = Scope::new(cluster, usual_length);
        if let Some(text) = self.until {
            scope.until = period::until(text).map_err(|problem| Error::Invalid("until", problem))?.min(scope.until);
            scope.since = scope.until - usual_length;
        }
        if let Some(text) = self.since {
            scope.since = period::since(text, scope.until).map_err(|problem| Error::Invalid("since", problem))?;
        }
        if scope.since > scope.until {
            let problem = format!("the period would start after its end, {}", text::minute(scope.until));
            return Err(Error::Invalid("since", problem));
        }
        scope.period_chosen = self.since.is_some() || self.until.is_some();
        scope.severity = self.severity.map(severity).transpose()?;
        (scope.team, scope.namespace) = (self.team.map(str::to_owned), self.namespace.map(str::to_owned));
        Ok(scope)
    }
}

fn severity(name: &str) -> Result<Severity, Error> {
    let problem = || format!("`{name}` is not one of {}", <Severity as VariantNames>::VARIANTS.join(", "));
    name.parse().map_err(|_| Error::Invalid("severity", problem()))
}

/// The name, if it is among these.
pub fn known(noun: &str, name: &str, names: &[impl AsRef<str>]) -> Result<String, Error> {
    if names.iter().any(|known| known.as_ref() == name) {
        return Ok(name.to_owned());
    }
    let hint = match text::nearest(name, names.iter().map(AsRef::as_ref)) {
        Some(nearest) => format!("; did you mean `{nearest}`?"),
        None if names.is_empty() => String::new(),
        None => format!("; there are {}", text::list(names.iter().map(AsRef::as_ref), 30)),
    };
    Err(Error::Unknown(format!("there is no {noun} `{name}`{hint}")))
}

/// A column's name, after `-` for descending order.
pub fn sort(listing: &Listing, text: &str) -> Result<Sort, Error> {
    let name = text.trim_start_matches('-');
    let Some(column) = listing.column(name) else {
        let names: Vec<_> = listing.columns.iter().map(|column| column.name).collect();
        return Err(Error::Invalid("sort", format!("`{name}` is not one of {}", names.join(", "))));
    };
    Ok(Sort { column: column.name, descending: name != text })
}

/// The column of this name, if rows can be asked for by its value.
pub fn facet(listing: &Listing, name: &str) -> Result<&'static str, Error> {
    if name == ONLY_SEVERITY && listing.column("severity").is_some() {
        return Ok("severity");
    }
    let facets = || listing.columns.iter().filter(|column| column.is_facet).map(|column| column.name);
    facets().find(|facet| *facet == name).ok_or_else(|| {
        let others = Some(text::list(facets(), usize::MAX)).filter(|list| !list.is_empty());
        let hint = others.map(|list| format!(", only by {list}")).unwrap_or_default();
        Error::Invalid("filter", format!("`{}` cannot be filtered by `{name}`{hint}", listing.name))
    })
}

/// The name by which [`facet`] knows this column.
pub(crate) fn parameter(column: &str) -> &str {
    if column == "severity" { ONLY_SEVERITY } else { column }
}

/// A column and the value asked of it. A word that the column never holds is an error, as no rows would look healthy.
pub(crate) fn facet_value(listing: &Listing, name: &str, value: &str) -> Result<(&'static str, String), Error> {
    fn names<T: VariantArray + Copy + Into<&'static str>>() -> Vec<&'static str> {
        T::VARIANTS.iter().map(|variant| (*variant).into()).collect()
    }
    let column = facet(listing, name)?;
    let (noun, words) = match column {
        "rule" if listing.column(column).is_some_and(|column| column.kind == Kind::Rule) => {
            ("rule", rules::all().map(|rule| rule.id).collect())
        }
        "family" => ("family of rules", names::<Family>()),
        "cause" => ("cause", names::<Cause>()),
        "severity" => ("severity", names::<Severity>()),
        "qos_class" => ("QoS class", names::<QosClass>()),
        "change" => ("change", vec!["new", "returned", "fixed"]),
        "state" if listing.name == super::tables::findings::TRIAGE.name => {
            ("state", vec!["acknowledged", "snoozed", "noted"])
        }
        "nature" => ("nature", vec!["routine", "unplanned"]),
        "lane" => ("lane", names::<super::tables::timeline::Lane>()),
        _ => return Ok((column, value.to_owned())),
    };
    let unknown = value.split(',').find_map(|word| known(noun, word, &words).err());
    unknown.map_or_else(|| Ok((column, value.to_owned())), |error| Err(Error::Invalid(column, error.to_string())))
}
