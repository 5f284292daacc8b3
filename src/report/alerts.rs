//! An alert with what is known when it is sent: the newest evidence, the change before it, the fix and a link.

use std::collections::HashMap;

use chrono::TimeDelta;
use serde::Serialize;

use super::{ClusterReader, Links, Params, Reader};
pub(crate) use crate::store::outbox::State as DeliveryState;
use crate::{
    analysis::stability::incidents::onset,
    model::{
        Severity, Time, WorkloadRef,
        alert::{Alert, Event, Filter, NOT_REPORTING, Policy, Status},
        incident::Cause,
        kind, text,
    },
    store::{
        Result,
        alerts::deliveries::{self, RouteHealth},
        stability::incidents::IncidentRow,
    },
};

/// A change is named if the trouble began at most this long after it.
const CHANGE_SHOWS_WITHIN: TimeDelta = TimeDelta::hours(6);

/// Its serde form is one item of a webhook's `alerts`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Briefing {
    #[serde(flatten)]
    pub alert: Alert,
    /// The alert's `event`, as a sentence.
    pub remark: Option<String>,
    /// The change of image or resources that came before it, as a sentence.
    pub change_before: Option<String>,
    pub commands: Vec<String>,
    pub url: Option<String>,
    /// Of the list that it is in.
    #[serde(skip)]
    pub list_url: Option<String>,
}

impl Briefing {
    fn new(alert: Alert, policy: &Policy, site: Option<&str>) -> Self {
        let params = Params::default().with("cluster", Some(&alert.cluster));
        let links = Links::new(site, &params);
        let of_team = params.clone().with("team", Some(&alert.team));
        let list = if alert.event == Event::Incident { "/incidents" } else { "/findings" };
        let url = match (alert.status, alert.event) {
            (Status::Summary, _) => {
                links.href(list, &of_team.clone().with("severity", Some(alert.severity.to_string())))
            }
            (_, Event::Incident) => links.href(&format!("/incidents/{}", Links::segment(&alert.key)), &params),
            _ if alert.key == NOT_REPORTING => links.href("/scans", &params),
            _ => links.finding(&alert.key, "").href,
        };
        let (remark, list_url) = (remark(&alert, policy), links.href(list, &of_team));
        Self { alert, remark, change_before: None, commands: Vec::new(), url, list_url }
    }

    /// For `alerts test`. It takes the names that the route asks for, so that what lies behind it routes it too.
    pub fn sample(filter: &Filter, site: Option<&str>, now: Time) -> Self {
        let named = |patterns: &[String]| {
            patterns
                .iter()
                .find(|pattern| !pattern.contains(['*', '?']))
                .cloned()
                .unwrap_or_else(|| "example".to_owned())
        };
        let alert = Alert {
            id: format!("{:032x}", fastrand::u128(..)),
            status: Status::Firing,
            event: Event::Test,
            key: "podledger-test".to_owned(),
            cluster: named(&filter.clusters),
            team: named(&filter.teams),
            rule: "podledger-test".to_owned(),
            severity: Severity::Critical,
            former_severity: None,
            workload: WorkloadRef::new(&named(&filter.namespaces), kind::DEPLOYMENT, "sample"),
            container: None,
            message: "This is a test, sent by `podledger alerts test`. A real alert says here what is wrong, and why."
                .to_owned(),
            fix: "Nothing needs to be done.".to_owned(),
            since: now,
        };
        let url = site.map(|site| format!("{site}/alerts"));
        Self { alert, remark: None, change_before: None, commands: Vec::new(), url, list_url: None }
    }
}

fn remark(alert: &Alert, policy: &Policy) -> Option<String> {
    Some(match alert.event {
        Event::Opened | Event::Incident | Event::Test => return None,
        Event::Returned => "It had ended, and is back.".to_owned(),
        Event::Flapping => format!(
            "It keeps coming back, so nothing more is sent until it has stayed away for {}.",
            text::duration(TimeDelta::from_std(policy.flap_window).unwrap_or_default())
        ),
        Event::Worsened => format!("It has got worse: its severity was {}.", alert.former_severity?),
        Event::Fixed if alert.key == NOT_REPORTING => "The cluster reports again.".to_owned(),
        Event::Fixed => "The newest scan no longer finds it.".to_owned(),
        Event::Expired => "It has ended without a fix, as its workload is gone.".to_owned(),
        Event::Milder => "It is still open, but less severe than what this route gets.".to_owned(),
        Event::Moved => "It is still open, but now belongs to another team.".to_owned(),
        Event::Silenced => "It is still open, but has been silenced.".to_owned(),
        Event::AlreadyThere => "No alert is sent about that, unless it gets worse.".to_owned(),
    })
}

impl Reader<'_> {
    /// In the same order. `None` stands for an incident that has since been withdrawn, or got a cause that the
    /// route does not ask for.
    pub(crate) async fn brief(
        &mut self,
        alerts: Vec<Alert>,
        policy: &Policy,
        site: Option<&str>,
    ) -> Result<Vec<Option<Briefing>>> {
        let clusters = self.clusters().await?;
        let clusters: HashMap<&str, _> = clusters.iter().map(|cluster| (cluster.name.as_str(), cluster)).collect();
        let mut briefings = Vec::new();
        for alert in alerts {
            let briefing = Briefing::new(alert, policy, site);
            briefings.push(match (clusters.get(briefing.alert.cluster.as_str()), briefing.alert.event) {
                (Some(cluster), Event::Incident) => {
                    self.cluster(cluster).brief_incident(briefing, &policy.filter).await?
                }
                (Some(cluster), _) if briefing.alert.status == Status::Firing => {
                    Some(self.cluster(cluster).brief_finding(briefing).await?)
                }
                _ => Some(briefing),
            });
        }
        Ok(briefings)
    }

    /// With the refusals of the last day.
    pub(crate) async fn route_health(&mut self, now: Time) -> Result<Vec<RouteHealth>> {
        deliveries::health(self.db, now - TimeDelta::days(1)).await
    }
}

impl ClusterReader<'_> {
    /// A later scan may have found more. The words that were queued stay if they are of another severity or period.
    async fn brief_finding(&mut self, mut briefing: Briefing) -> Result<Briefing> {
        let alert = &mut briefing.alert;
        let Some(finding) = self.finding(&alert.key).await? else { return Ok(briefing) };
        if (finding.severity, finding.opened_at) == (alert.severity, alert.since) {
            let detail = self.finding_detail(&finding).await?;
            (alert.message, alert.fix) = (finding.message, finding.fix);
            briefing.commands = detail.commands();
        }
        briefing.change_before = self.change_before(&briefing.alert).await?;
        Ok(briefing)
    }

    async fn brief_incident(&mut self, mut briefing: Briefing, filter: &Filter) -> Result<Option<Briefing>> {
        let found = self.incident(&briefing.alert.key).await?;
        let Some(incident) = found.filter(|incident| filter.incidents.contains(&incident.cause)) else {
            return Ok(None);
        };
        let alert = &mut briefing.alert;
        (alert.rule, alert.fix) = (incident.cause.id().to_owned(), incident.cause.advice().to_owned());
        (alert.message, alert.container, alert.since) = (describe(&incident), incident.container, incident.time);
        briefing.change_before = self.change_before(&briefing.alert).await?;
        Ok(Some(briefing))
    }

    /// `None` also where the message names the change itself.
    async fn change_before(&mut self, alert: &Alert) -> Result<Option<String>> {
        let Some(workload) = self.workload(&alert.workload).await? else { return Ok(None) };
        let revisions = self.revisions(&workload).await?;
        let pairs = revisions.windows(2).rev().filter(|pair| pair[1].since <= alert.since);
        let mut changes =
            pairs.map(|pair| (pair[1].since, onset::differences(&pair[0].containers, &pair[1].containers)));
        let change =
            changes.find(|(_, clauses)| !clauses.is_empty()).filter(|(at, _)| alert.since - *at <= CHANGE_SHOWS_WITHIN);
        let sentence = match change {
            Some((at, clauses)) => {
                Some(format!("It follows the change of {}, in which {}.", text::minute(at), text::list(&clauses, 3)))
            }
            // Kills may have begun long before there were enough of them for a finding.
            None => super::stability::onset_sentence(self.db, self.cluster.id, workload.id, alert.since).await?,
        };
        Ok(sentence.filter(|sentence| {
            sentence.split_once(", in which ").is_none_or(|(_, what)| !alert.message.contains(what))
        }))
    }
}

/// Its cause, its place and its time.
fn describe(incident: &IncidentRow) -> String {
    let parts = [("container", &incident.container), ("pod", &incident.pod), ("node", &incident.node)];
    let parts = parts.into_iter().filter_map(|(noun, name)| Some(format!("{noun} `{}`, ", name.as_ref()?)));
    let limit = incident.memory_limit_bytes.filter(|_| incident.cause == Cause::OomKilled);
    let limit = limit.map(|limit| format!(" Its memory limit was {limit}.")).unwrap_or_default();
    format!("{}: {}at {}.{limit}", incident.cause.title(), parts.collect::<String>(), text::minute(incident.time))
}
