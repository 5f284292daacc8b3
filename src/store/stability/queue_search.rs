//! Finding a word in the eviction queues without reading each pod's row.

use strum::VariantArray;

use crate::{
    model::{
        QosClass,
        eviction::{Queue, Standing},
    },
    store::{
        Db, Result,
        listing::containing,
        query::words,
        sql::{Sql, values},
        table::table,
    },
};

table! {
    pub(super) struct NamesRecord<'a> in queue_names, fixed(cluster_id, node) {
        cluster_id: i64,
        node: &'a str,
        names: String,
    }
}

/// Sorted, so that a queue which only changes its order leaves the row as it is.
pub(super) fn names<'a>(cluster_id: i64, queue: &'a Queue) -> NamesRecord<'a> {
    let mut names: Vec<_> =
        queue.places.iter().map(|place| format!("{}/{}", place.pod.namespace, place.pod.name)).collect();
    names.sort_unstable();
    NamesRecord { cluster_id, node: queue.name, names: format!("{} {}", queue.name, names.join(" ")) }
}

/// The only nodes on which a search for these words can find a pod, as a JSON array. `None` if it may on any.
pub(crate) async fn nodes(db: &mut Db, cluster_id: i64, search: &str) -> Result<Option<String>> {
    let is_name = |word: &&str| standings(word).next().is_none() && classes(word).next().is_none();
    let Some(word) = words(search).filter(is_name).max_by_key(|word| word.len()) else { return Ok(None) };
    let query = r"SELECT json_group_array(node) FROM queue_names WHERE cluster_id = ? AND names LIKE ? ESCAPE '\'";
    Sql::new(query, values![cluster_id, containing(word)]).scalar(db).await
}

fn holds(text: &str, word: &str) -> bool {
    text.to_lowercase().contains(&word.to_lowercase())
}

fn standings(word: &str) -> impl Iterator<Item = Standing> {
    Standing::all().filter(move |standing| holds(standing.reason(), word))
}

fn classes(word: &str) -> impl Iterator<Item = QosClass> {
    QosClass::VARIANTS.iter().copied().filter(move |class| holds((*class).into(), word))
}

pub(crate) fn reason(word: &str) -> Sql {
    Sql::one_of("standing", standings(word).map(|standing| standing.id()))
}

pub(crate) fn qos_class(word: &str) -> Sql {
    Sql::one_of("qos_class", classes(word))
}
