//! Compares a cluster's open findings with what each route knows.

use std::collections::{BTreeSet, HashSet};

use super::queue::Queue;
use crate::{
    model::{
        WorkloadRef,
        alert::{Alert, Event, Filter, NOT_REPORTING},
    },
    store::{
        Db, Result,
        alerts::{
            sources::{self, FindingSource},
            states,
        },
    },
};

/// Which of the findings that a route does not know are news. The others were there already.
#[derive(Clone, Copy)]
pub(super) enum News<'a> {
    /// Those of these rules, but for the keys that only resume: of a nightly job, or a workload with a new name.
    Of { rules: &'a BTreeSet<String>, resumed: &'a HashSet<&'a str> },
    /// Those of these rules. There has been no scan, but someone has put findings aside or brought them back.
    Triage { rules: &'a BTreeSet<String> },
    /// None, as this is the cluster's first scan.
    FirstScan,
    /// None, and they get no summary either: a backfill has many scans.
    Backfill,
    /// None, and there has been no scan.
    NewRoute,
}

/// The one place that decides whether someone has put a finding aside. [`compare`] then takes back what waits to
/// be sent about it, and tells of it anew once it is no longer silenced.
pub(super) fn is_silenced(finding: &FindingSource) -> bool {
    finding.suppressed
}

pub(super) async fn compare(db: &mut Db, queues: &mut [Queue<'_>], news: News<'_>) -> Result<()> {
    let Some(least) = queues.iter().map(|queue| queue.filter().severity).min() else { return Ok(()) };
    let open = sources::open_findings(db, queues[0].cluster_id, least).await?;
    for queue in queues {
        let filter = queue.filter();
        let mut known = states::of_route(db, queue.cluster_id, &queue.route.name).await?;
        let is_wanted = |finding: &&FindingSource| {
            finding.severity >= filter.severity && is_covered(finding, filter) && !is_silenced(finding)
        };
        for finding in open.iter().filter(is_wanted) {
            let state = known.remove(&finding.key);
            if state.as_ref().is_some_and(|state| state.ended_at.is_none() && finding.severity <= state.severity) {
                continue;
            }
            let is_resumed = matches!(news, News::Of { resumed, .. } if resumed.contains(finding.key.as_str()));
            let is_news = !is_resumed
                && matches!(news, News::Of { rules, .. } | News::Triage { rules } if rules.contains(&finding.rule));
            // A route that has been told of a finding must not be left with the wrong last word.
            if is_news || state.as_ref().is_some_and(|state| state.alert.is_some()) {
                queue.open(db, state, alert(queue, finding)).await?;
            } else {
                queue.take_as_known(db, &finding.key, finding.severity).await?;
                if !is_resumed && !matches!(news, News::Backfill) {
                    queue.count_already_there();
                }
            }
        }
        for (key, state) in known.into_iter().filter(|(_, state)| state.ended_at.is_none()) {
            let event = match sources::finding(db, &key).await? {
                _ if key == NOT_REPORTING && matches!(news, News::NewRoute | News::Triage { .. }) => continue,
                _ if key == NOT_REPORTING => Event::Fixed,
                Some(finding) if is_silenced(&finding) => Event::Silenced,
                Some(finding) => match finding.closed_as.as_deref() {
                    Some("fixed") => Event::Fixed,
                    Some(_) => Event::Expired,
                    None if is_covered(&finding, filter) => Event::Milder,
                    None => Event::Moved,
                },
                None => Event::Expired,
            };
            queue.end(db, &key, state, event).await?;
        }
        queue.finish(db).await?;
    }
    Ok(())
}

fn is_covered(finding: &FindingSource, filter: &Filter) -> bool {
    filter.covers_owner(&finding.team, &finding.namespace) && filter.covers_rule(&finding.rule)
}

fn alert(queue: &Queue<'_>, finding: &FindingSource) -> Alert {
    let FindingSource { key, rule, severity, team, namespace, kind, name, container, message, fix, .. } =
        finding.clone();
    Alert {
        event: if finding.returns > 0 { Event::Returned } else { Event::Opened },
        key,
        team,
        rule,
        severity,
        workload: WorkloadRef { namespace, kind, name },
        container,
        message,
        fix,
        since: finding.opened_at,
        ..queue.blank()
    }
}
