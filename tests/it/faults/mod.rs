//! Nothing is lost or leaked when processes die, disks fill up, scans race or input is hostile.

mod database;
mod odd_objects;
mod secrets;

use std::collections::{BTreeSet, VecDeque};

use crate::support::Site;

/// Follows links from the overview, and returns the pages with their addresses. Each must load.
async fn crawl(site: &Site, at_most: usize) -> Vec<(String, String)> {
    let (mut waiting, mut seen, mut pages) = (VecDeque::from(["/".to_owned()]), BTreeSet::new(), Vec::new());
    while let Some(address) = waiting.pop_front().filter(|_| pages.len() < at_most) {
        let page = site.get(&address).await.ok();
        // One of each path: sorted and filtered tables show the same rows.
        let is_new =
            |link: &String| link.starts_with('/') && seen.insert(link.split(['?', '#']).next().map(str::to_owned));
        let links = page.attributes("a", "href").into_iter().filter(is_new);
        waiting.extend(links.filter_map(|link| link.split('#').next().map(str::to_owned)));
        pages.push((address, page.body));
    }
    pages
}
