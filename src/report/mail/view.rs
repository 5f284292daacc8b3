//! Makes the parts of the weekly mail: cut to length, worded and linked.

use strum::VariantArray;

use super::{
    cluster::{self, ClusterWeek},
    parts::{Action, Bar, Changes, ClusterLine, Finding, Qos, Reclaim, Step, Tile, View, Worst},
    weekly::WeeklyMail,
    wording::{self, Comparison, clip, number},
};
use crate::{
    config::schedule::Zone,
    model::{FixStep, QosClass, Severity, Snippet, WorkloadRef, incident::Tally, text},
    report::{
        Link, Links, Params,
        format::NOTHING,
        period::rfc3339,
        rows::{Change, FindingRow},
        walls::Wall,
    },
};

/// How much of the clusters' own text a mail may hold.
#[derive(Clone, Copy)]
pub struct Room {
    pub rows: usize,
    /// Of one message, fix or snippet. A name gets an eighth.
    pub characters: usize,
}

pub struct Builder<'a> {
    pub mail: &'a WeeklyMail,
    pub zone: &'a Zone,
    /// Where the web report is. Without it there are no links.
    pub site: Option<&'a str>,
    /// The rows of the attached file.
    pub attached: i64,
    pub room: Room,
}

/// Rounded up, so that what is there shows.
fn percent(part: u64, whole: u64) -> u64 {
    part.saturating_mul(100).div_ceil(whole.max(1))
}

impl Builder<'_> {
    pub fn build(&self) -> View {
        let mail = self.mail;
        let (since, until) = (mail.week.since, mail.week.until);
        let is_young = |week: &ClusterWeek| week.first_scan.is_some_and(|first| since < first && first <= until);
        let clusters = self.clusters();
        let down: Vec<_> = mail.down().into_iter().map(|(week, action)| self.action(week, action)).collect();
        View {
            news: wording::news(mail),
            audience: clip(&wording::audience(mail), 120),
            week: format!("{} to {}", self.zone.minute(since), self.zone.format(until, "%a %-d %b %Y %H:%M %Z")),
            is_sample: wording::is_sample(mail),
            missing_scans: self.per_cluster(wording::missing_scans(mail, self.zone)),
            blind_spots: self.per_cluster(wording::blind_spots(mail)),
            more_down: self.more_down(mail.down_count() - down.len() as i64),
            down,
            tiles: vec![self.tile("OOM kills", Tally::oom_kills), self.tile("Evictions", Tally::evictions)],
            other_trouble: wording::other_trouble(&mail.incidents()),
            worst: self.worst(),
            actions: self.actions(),
            open: self.open(),
            put_aside: self.mail.sum(|week| week.put_aside),
            is_complete: mail.is_complete() && mail.clusters.iter().all(|week| week.unseen.is_empty()),
            was_scanned: mail.was_scanned(),
            changes: self.changes(),
            holds_first_scan: mail.clusters.iter().any(is_young),
            qos: self.qos(),
            reclaim: self.reclaim(),
            resilience: self.resilience(),
            more_clusters: if clusters.is_empty() { 0 } else { mail.clusters.len() - clusters.len() },
            clusters,
            attachment: self.attachment(),
            reports: self.reports(),
        }
    }

    /// Links that keep the team, for what is open now.
    fn links(&self, week: &ClusterWeek) -> Links {
        let params = Params::default().with("cluster", Some(&week.cluster.name)).with("team", self.mail.team.as_ref());
        Links::new(self.site, &params)
    }

    /// Links that keep the week too. The site has no period that starts after a cluster's newest data.
    fn week_links(&self, week: &ClusterWeek) -> Links {
        let (since, until) = (rfc3339(week.scope.since), rfc3339(week.scope.until));
        match week.sight.scans {
            0 => self.links(week),
            _ => self.links(week).narrowed("since", &since).narrowed("until", &until),
        }
    }

    /// Gives a link its text, after the cluster's name if there are several.
    fn named(&self, week: &ClusterWeek, link: Link, name: &str) -> Link {
        let name = clip(name, self.room.characters / 8);
        let cluster = clip(&week.cluster.name, self.room.characters / 16);
        let text = if self.mail.clusters.len() > 1 { format!("{name} ({cluster})") } else { name };
        self.fitting(Link { text, ..link })
    }

    fn fitting(&self, link: Link) -> Link {
        Link { href: link.href.filter(|href| href.len() <= self.room.characters), ..link }
    }

    fn workload(&self, week: &ClusterWeek, link: Link, workload: &WorkloadRef) -> Link {
        let prefix =
            if workload.namespace.is_empty() { workload.kind.to_lowercase() } else { workload.namespace.clone() };
        self.named(week, link, &format!("{prefix}/{}", workload.name))
    }

    fn prose(&self, words: &str) -> String {
        clip(words, self.room.characters)
    }

    fn per_cluster(&self, sentences: Vec<String>) -> Vec<String> {
        let more = sentences.len().saturating_sub(self.room.rows);
        let more = (more > 0).then(|| format!("Likewise in {}.", text::count(more, "more cluster")));
        sentences.iter().take(self.room.rows).map(|sentence| self.prose(sentence)).chain(more).collect()
    }

    fn tile(&self, title: &'static str, count: fn(&Tally) -> u64) -> Tile {
        let Comparison { title, now, before, verdict, tone } = Comparison::of(self.mail, title, count);
        let bars = now.zip(before).filter(|counts| *counts != (0, 0)).map(|(now, before)| {
            let bar = |label, count| Bar { label, percent: percent(count, now.max(before)) };
            vec![bar("this week", now), bar("before", before)]
        });
        Tile { title, count: now.map_or(NOTHING.to_owned(), number), verdict, tone, bars: bars.unwrap_or_default() }
    }

    fn worst(&self) -> Vec<Worst> {
        let all = self.mail.worst_workloads();
        let harm = |tally: &Tally| tally.oom_kills() + tally.evictions();
        let most = all.first().map_or(0, |(_, worst)| harm(&worst.tally));
        let rows = all.iter().take(self.room.rows).map(|(week, worst)| Worst {
            workload: self.workload(week, self.week_links(week).workload(&worst.workload), &worst.workload),
            incidents: worst.tally.summary(),
            percent: percent(harm(&worst.tally), most),
            onset: worst.onset.as_deref().map(|onset| self.prose(onset)),
        });
        rows.collect()
    }

    fn finding(&self, week: &ClusterWeek, row: &FindingRow, wall: Option<&Wall>, links: &Links) -> Finding {
        let link = match wall {
            Some(wall) => self.named(week, wall.link(row, links), &wall.title(row)),
            None => self.workload(week, links.finding(&row.key, ""), &row.subject()),
        };
        Finding { severity: row.severity, rule: row.rule.clone(), link }
    }

    /// All five, however little room there is.
    fn actions(&self) -> Vec<Action> {
        self.mail.actions().into_iter().map(|(week, action)| self.action(week, action)).collect()
    }

    /// Snippets are shown whole and for every step, or not at all, as half of a fix misleads.
    fn action(&self, week: &ClusterWeek, action: &cluster::Action) -> Action {
        let fits = |snippet: &Snippet| snippet.text.len() <= self.room.characters * 2;
        let shown = |snippet: &Snippet| Snippet {
            title: self.prose(&snippet.title),
            text: snippet.text.lines().map(text::printable).collect::<Vec<_>>().join("\n"),
        };
        let members = action
            .wall
            .as_ref()
            .map(|wall| format!("They are in {}. The first is in {}: ", wall.workloads, action.finding.name));
        let (message, fix) =
            (self.prose(&(members.unwrap_or_default() + &action.finding.message)), self.prose(&action.finding.fix));
        let lacks_commands = !action.steps.iter().flat_map(FixStep::snippets).all(|snippet| fits(&snippet));
        let step = |step: &FixStep| Step {
            text: if action.steps.len() == 1 && fix.contains(&step.text) {
                String::new()
            } else {
                self.prose(&step.text)
            },
            snippets: step.snippets().iter().filter(|_| !lacks_commands).map(shown).collect(),
        };
        let mut steps: Vec<Step> = action.steps.iter().map(step).collect();
        if steps.is_empty() {
            let shortest = action
                .snippets
                .iter()
                .filter(|snippet| fits(snippet))
                .min_by_key(|snippet| snippet.text.lines().count());
            steps.extend(shortest.map(|snippet| Step { text: String::new(), snippets: vec![shown(snippet)] }));
        }
        let readiness = action.down.map(|down| format!("{} of {} ready", number(down.ready), number(down.wanted)));
        Action {
            readiness,
            finding: self.finding(week, &action.finding, action.wall.as_ref(), &self.links(week)),
            message,
            fix,
            steps,
            lacks_commands,
        }
    }

    /// With several clusters, their own lines lead to the site.
    fn more_down(&self, count: i64) -> Option<Link> {
        let text = format!("and {} more", number(count));
        (count > 0).then(|| match self.mail.clusters.as_slice() {
            [only] => self.fitting(self.links(only).report("/down", &text)),
            _ => Link { href: None, text },
        })
    }

    fn open(&self) -> String {
        let sum = |count: fn(&ClusterWeek) -> i64| self.mail.sum(count);
        let counts = [sum(|week| week.open.critical), sum(|week| week.open.warning), sum(|week| week.open.info)];
        let some = counts.into_iter().zip(Severity::VARIANTS.iter().rev()).filter(|(count, _)| *count > 0);
        some.map(|(count, severity)| format!("{} {severity}", number(count))).collect::<Vec<_>>().join(", ")
    }

    fn changes(&self) -> Vec<Changes> {
        let counts = [
            (Change::New, self.mail.sum(|week| week.changes.new)),
            (Change::Returned, self.mail.sum(|week| week.changes.returned)),
            (Change::Fixed, self.mail.sum(|week| week.changes.fixed)),
        ];
        let list = |(change, count): (Change, i64)| {
            let entries: Vec<_> = self.mail.changed_folded(change).into_iter().take(self.room.rows).collect();
            let shown: i64 = entries.iter().map(|(_, entry)| entry.wall.as_ref().map_or(1, |wall| wall.count)).sum();
            let findings = entries
                .iter()
                .map(|(week, entry)| self.finding(week, &entry.finding, entry.wall.as_ref(), &self.week_links(week)));
            Changes { change, count, more: count - shown, findings: findings.collect() }
        };
        counts.into_iter().filter(|(_, count)| *count > 0).map(list).collect()
    }

    fn qos(&self) -> Option<Qos> {
        let shift = self.mail.qos_shift()?;
        let classes = || QosClass::VARIANTS.iter().copied();
        let shares = |pods: &[i64]| {
            let all = pods.iter().sum::<i64>().unsigned_abs();
            let shares = classes().zip(pods).map(|(class, pods)| (class, percent(pods.unsigned_abs(), all)));
            shares.filter(|(_, share)| *share > 0).collect()
        };
        let words = |(index, class): (usize, QosClass)| {
            let change = match shift.start.as_ref().map(|start| shift.end[index] - start[index]) {
                None => String::new(),
                Some(0) => ", unchanged".to_owned(),
                Some(change) => format!(", {} {}", if change > 0 { "up" } else { "down" }, number(change.abs())),
            };
            (class, text::count(shift.end[index], "pod") + &change)
        };
        let start = shift.start.as_deref().map(|pods| ("week's start", shares(pods)));
        let bars = start.into_iter().chain([("week's end", shares(&shift.end))]).collect();
        Some(Qos { bars, classes: classes().enumerate().map(words).collect() })
    }

    fn reclaim(&self) -> Reclaim {
        let total = match self.mail.reclaimable() {
            None => "Not known yet.".to_owned(),
            Some(saving) if saving.is_nothing() => "Nothing: no request is above the advice.".to_owned(),
            Some(saving) => format!("{saving}, if requests follow the advice."),
        };
        let summary = [total].into_iter().chain(self.mail.reclaim_caveat()).collect::<Vec<_>>().join(" ");
        let rows = self.mail.most_to_reclaim().into_iter().take(self.room.rows.min(3));
        let namespaces = rows.map(|(week, (name, saving))| {
            let link = self.links(week).report_with("/sizing", "", &[("namespace", name)]);
            (self.named(week, link, name), saving.to_string())
        });
        Reclaim { summary, namespaces: namespaces.collect() }
    }

    fn resilience(&self) -> Option<(Link, String)> {
        let [only] = self.mail.clusters.as_slice() else { return None };
        Some((
            self.fitting(self.links(only).report("/resilience", "Resilience")),
            self.prose(only.resilience.as_ref()?),
        ))
    }

    /// Those with missing scans first, then those with the most down, and the most harm.
    fn clusters(&self) -> Vec<ClusterLine> {
        let mut all: Vec<_> = self.mail.clusters.iter().filter(|_| self.mail.clusters.len() > 1).collect();
        all.sort_by_key(|week| {
            let tally = &week.incidents.tally;
            std::cmp::Reverse((
                week.sight.unscanned(),
                week.down.without_replica,
                tally.oom_kills() + tally.evictions(),
                week.open.critical,
            ))
        });
        let line = |week: &ClusterWeek| {
            let gap = (!week.sight.pauses.is_empty())
                .then(|| format!("No scan for {}", text::duration(week.sight.unscanned())));
            let incidents =
                (week.sight.scans > 0 || !week.incidents.tally.is_calm()).then(|| week.incidents.tally.headline());
            let down = (week.down.without_replica > 0)
                .then(|| format!("{} down", text::count(week.down.without_replica, "workload")));
            let open = format!("{} open", text::count(week.open.critical, "critical finding"));
            let sentences: Vec<_> = gap.into_iter().chain(down).chain(incidents).chain([open]).collect();
            let resilience = week.resilience.as_ref().map(|line| format!(" {}", self.prose(line))).unwrap_or_default();
            let link = self.links(week).report("/", &clip(&week.cluster.name, self.room.characters / 8));
            ClusterLine { link: self.fitting(link), summary: format!("{}.{resilience}", sentences.join(". ")) }
        };
        all.into_iter().take(self.room.rows * 3).map(line).collect()
    }

    fn attachment(&self) -> Option<String> {
        match self.mail.sum(|week| week.open.total()) {
            0 => None,
            open if open == self.attached => Some(format!("Attached as CSV: {}.", text::count(open, "open finding"))),
            open => Some(format!(
                "Attached as CSV: the {} most urgent of {} open findings. `podledger report findings` gives all.",
                number(self.attached),
                number(open)
            )),
        }
    }

    /// With several clusters, their own lines lead to the site.
    fn reports(&self) -> Vec<Link> {
        let [only] = self.mail.clusters.as_slice() else { return Vec::new() };
        let (links, week_links) = (self.links(only), self.week_links(only));
        let reports = [
            links.report("/", "Overview"),
            links.report("/findings", "Findings"),
            week_links.report("/incidents", "Incidents"),
            week_links.report("/changes", "Changes"),
            week_links.report("/qos", "QoS"),
            links.report("/sizing", "Sizing"),
        ];
        reports.into_iter().map(|link| self.fitting(link)).filter(|link| link.href.is_some()).collect()
    }
}
