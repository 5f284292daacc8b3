//! One box that finds workloads, pods, namespaces, nodes, teams and rules.

use askama::Template;

use crate::{
    rules,
    store::{
        search::{self, Hit},
        workloads,
    },
    web::{Link, Page, Result, Visit},
};

const MOST: usize = 25;
/// No name is longer.
const LONGEST: usize = 400;

#[derive(Template)]
#[template(path = "pages/search.html")]
struct Body<'a> {
    text: &'a str,
    /// A heading, and links with a note each. None is empty.
    groups: Vec<(&'static str, Vec<(Link, String)>)>,
}

pub async fn page(mut visit: Visit) -> Result<Page> {
    let text: String = visit.params.get("q").unwrap_or_default().trim().chars().take(LONGEST).collect();
    if text.is_empty() {
        return visit.page("Search", &Body { text: "", groups: Vec::new() });
    }
    let (db, links, cluster_id) = (&mut *visit.db, &visit.links, visit.cluster.id);
    let lower = text.to_lowercase();
    let named = |names: Vec<String>, link: fn(&crate::web::Links, &str) -> Link| {
        let matching = names.iter().filter(|name| name.to_lowercase().contains(&lower));
        matching.take(MOST + 1).map(|name| (link(links, name), String::new())).collect()
    };
    let located = |hits: Vec<Hit>| {
        let describe = |Hit { subject, pod, is_gone }| {
            let link = links.workload(&subject);
            let gone = if is_gone { ", gone" } else { "" };
            match pod {
                Some(pod) => (link.titled(pod), format!("of {subject}{gone}")),
                None => (link, format!("{} in {}{gone}", subject.kind, subject.namespace)),
            }
        };
        hits.into_iter().map(describe).collect()
    };
    let mut groups: Vec<(_, Vec<_>)> = vec![
        ("Workloads", located(search::workloads(db, cluster_id, &text, MOST + 1).await?)),
        ("Teams", named(workloads::teams(db, cluster_id).await?, |links, name| links.team(name))),
        ("Namespaces", named(workloads::namespaces(db, cluster_id).await?, |links, name| links.namespace(name))),
        ("Nodes", named(search::nodes(db, cluster_id, &text, MOST + 1).await?, |links, name| links.node(name))),
        ("Rules", named(rules::all().map(|rule| rule.id.to_owned()).collect(), |links, id| links.rule(id))),
        ("Pods", located(search::pods(db, cluster_id, &text, MOST + 1).await?)),
    ];
    groups.retain(|(_, hits)| !hits.is_empty());
    visit.page("Search", &Body { text: &text, groups })
}
