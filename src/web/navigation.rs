//! The top bar: the pages, grouped by the question that people bring to them.

use super::{Link, Links};

/// A path and its title.
type Entry = (&'static str, &'static str);

/// Each group opens its first page.
const GROUPS: [(&str, &[Entry]); 5] = [
    (
        "What is wrong now",
        &[
            ("/", "Overview"),
            ("/down", "Down"),
            ("/findings", "Findings"),
            ("/triage", "Triage"),
            ("/placement", "Placement"),
            ("/teams", "Teams"),
        ],
    ),
    ("What happened", &[("/timeline", "Timeline"), ("/incidents", "Incidents"), ("/changes", "Changes")]),
    (
        "What will break",
        &[
            ("/resilience", "Resilience"),
            ("/eviction", "Eviction order"),
            ("/priorities", "Priorities"),
            ("/qos", "QoS"),
        ],
    ),
    ("What to cut", &[("/sizing", "Sizing")]),
    (
        "Setup",
        &[
            ("/rules", "Rules"),
            ("/suppressed", "Suppressed"),
            ("/alerts", "Alerts"),
            ("/mail", "Mail"),
            ("/scans", "Scans"),
        ],
    ),
];

pub(super) struct Tab {
    pub link: Link,
    pub is_current: bool,
}

pub(super) struct Navigation {
    pub groups: Vec<Tab>,
    /// Those of the current group.
    pub pages: Vec<Tab>,
}

impl Navigation {
    /// A page about one thing, such as a workload, shows the first group.
    pub fn new(links: &Links, path: &str) -> Self {
        let section = path.split('/').nth(1);
        let is_current = |page: &Entry| section == Some(&page.0[1..]);
        let current = GROUPS.iter().position(|(_, pages)| pages.iter().any(is_current));
        let group = |(index, (title, pages)): (usize, &(&str, &[Entry]))| Tab {
            link: links.report(pages[0].0, title),
            is_current: Some(index) == current,
        };
        let page = |page: &Entry| Tab { link: links.report(page.0, page.1), is_current: is_current(page) };
        Self {
            groups: GROUPS.iter().enumerate().map(group).collect(),
            pages: GROUPS[current.unwrap_or(0)].1.iter().map(page).collect(),
        }
    }
}

/// The page of the top bar under which this path is, which every cluster has.
pub(super) fn section_of(path: &str) -> &'static str {
    let section = path.split('/').nth(1);
    let mut paths = GROUPS.iter().flat_map(|(_, pages)| pages.iter().map(|page| page.0));
    paths.find(|known| section == Some(&known[1..])).unwrap_or("/")
}
