//! One container's advice. Raising needs little evidence, since it kills nothing; cutting needs much.

use serde::{Deserialize, Serialize};

use super::{
    Settings, Usage, Values,
    formula::{self, LIMIT_HEADROOM},
};
use crate::model::{Bytes, Millicores, Time, is_default};

/// A cut needs this many days' worth of hours with a sample.
pub const CUT_DAYS: u32 = 7;
pub const CUT_HOURS: u32 = CUT_DAYS * 24;
/// A cut of less than a tenth is not worth a rollout.
const WORTH_CUTTING: f64 = 0.9;
/// How much a throttled container's CPU limit grows: its use shows the limit, not its need.
const THROTTLED_GROWTH: f64 = 1.5;

/// What is known of a container beyond its spec.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub usage: Usage,
    #[serde(skip_serializing_if = "is_default")]
    pub oom_kill: Option<OomKill>,
    /// The busiest replica in this scan. Read by the rules, and stored apart.
    #[serde(skip)]
    pub cpu_now: Option<Millicores>,
    #[serde(skip)]
    pub memory_now: Option<Bytes>,
}

/// A container's OOM kills within [`super::LOOKBACK_DAYS`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OomKill {
    pub last: Time,
    /// The highest limit that killed it; `None` if it had none of its own.
    pub limit: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Confidence {
    /// Less than a week.
    Low,
    /// A week of scans, which miss short peaks.
    Medium,
    /// A week of Prometheus.
    High,
}

/// What decided an advised value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    #[default]
    NoData,
    Usage,
    EarlierPeak,
    OomKill,
    Throttling,
    /// The present value fits.
    Fits,
    HeldShortHistory,
    HeldSparse,
    HeldOomKill,
    HeldThrottling,
    LimitRange,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Advice {
    /// `None` where nothing is known, or where a limit is to stay unset.
    pub values: Values,
    pub cpu_request: Basis,
    pub memory_request: Basis,
    pub memory_limit: Basis,
    pub confidence: Option<Confidence>,
}

impl Basis {
    pub fn is_hold(self) -> bool {
        matches!(self, Self::HeldShortHistory | Self::HeldSparse | Self::HeldOomKill | Self::HeldThrottling)
    }
}

impl Usage {
    pub fn has_week_of_memory(&self) -> bool {
        self.memory_hours >= CUT_HOURS
    }

    pub fn has_week_of_cpu(&self) -> bool {
        self.cpu_hours >= CUT_HOURS
    }

    fn has_week_of_peaks(&self) -> bool {
        self.continuous_hours >= CUT_HOURS
    }

    /// The percentages of the recent hours that count as throttled.
    pub fn throttled_hours(&self, settings: &Settings) -> impl Iterator<Item = u8> {
        self.throttled_percents.iter().copied().filter(|percent| *percent >= settings.throttled_percent)
    }

    pub fn is_throttled(&self, settings: &Settings) -> bool {
        self.throttled_hours(settings).count() >= settings.throttled_hours.into()
    }

    pub fn is_near(&self, limit: Bytes, settings: &Settings) -> bool {
        self.memory_peak.is_some_and(|peak| settings.is_near(peak, limit))
    }
}

impl Settings {
    pub fn is_near(&self, used: Bytes, limit: Bytes) -> bool {
        used.0 as f64 * 100.0 >= limit.0 as f64 * f64::from(self.near_limit_percent)
    }
}

/// All that one container's advice depends on.
pub(super) struct Case<'a> {
    pub current: Values,
    pub evidence: &'a Evidence,
    /// Requests must go on equalling limits.
    pub guaranteed: bool,
    pub now: Time,
    pub settings: &'a Settings,
}

/// An amount, in bytes or millicores, and what decided it.
type Decided = (i64, Basis);

/// Moves to what is wanted, unless that is a cut which is slight or which `hold` forbids.
fn settle(current: Option<i64>, wanted: Decided, hold: Option<Basis>) -> Decided {
    match current {
        Some(current) if wanted.0 <= current && wanted.0 as f64 >= current as f64 * WORTH_CUTTING => {
            (current, Basis::Fits)
        }
        Some(current) if wanted.0 < current => hold.map_or(wanted, |hold| (current, hold)),
        _ => wanted,
    }
}

impl Case<'_> {
    pub fn advise(&self) -> Advice {
        let mut advice = Advice::default();
        self.advise_memory(&mut advice);
        self.advise_cpu(&mut advice);
        advice.confidence = (!advice.values.is_empty()).then(|| self.confidence());
        advice
    }

    fn confidence(&self) -> Confidence {
        let usage = &self.evidence.usage;
        match (usage.has_week_of_memory() && usage.has_week_of_cpu(), usage.has_week_of_peaks()) {
            (false, _) => Confidence::Low,
            // After a kill the samples are known to have missed the need.
            (true, true) if !self.killed_lately() => Confidence::High,
            (true, _) => Confidence::Medium,
        }
    }

    fn killed_lately(&self) -> bool {
        self.evidence.oom_kill.is_some_and(|kill| (self.now - kill.last).num_days() < CUT_DAYS.into())
    }

    /// The most that any evidence asks for. The amounts are for a recent peak, an earlier one, and a killing limit.
    fn memory_wanted(&self, [recent, earlier, killed]: [&dyn Fn(Bytes) -> Bytes; 3]) -> Option<Decided> {
        let Evidence { usage, oom_kill, .. } = self.evidence;
        let floors = [
            (usage.earlier_memory_peak.map(earlier), Basis::EarlierPeak),
            (usage.memory_peak.map(recent), Basis::Usage),
            (oom_kill.and_then(|kill| kill.limit).map(killed), Basis::OomKill),
        ];
        floors.into_iter().filter_map(|(amount, basis)| Some((amount?.0, basis))).max_by_key(|(amount, _)| *amount)
    }

    fn advise_memory(&self, advice: &mut Advice) {
        let usage = &self.evidence.usage;
        // A limit that is set must also end up clear of `memory-near-limit`.
        let clear = 110.0 / f64::from(self.settings.near_limit_percent);
        let limit_for = |peak| formula::memory_limit(peak).max(formula::scaled_memory(peak, clear));
        let rounded = |peak| formula::scaled_memory(peak, 1.0);
        let for_request = self.memory_wanted([&formula::memory_request, &rounded, &formula::request_after_oom_kill]);
        let for_limit = self.memory_wanted([&limit_for, &formula::memory_limit, &formula::after_oom_kill]);
        let Some((for_request, for_limit)) = for_request.zip(for_limit) else { return };
        let request_hold = (self.killed_lately().then_some(Basis::HeldOomKill))
            .or((!usage.has_week_of_memory()).then_some(Basis::HeldShortHistory));
        let limit_hold = request_hold.or((!usage.has_week_of_peaks()).then_some(Basis::HeldSparse));
        let mut request = settle(self.current.memory_request.map(|own| own.0), for_request, request_hold);
        let limit = match self.current.memory_limit {
            // Setting a limit is a cut from no limit at all.
            None => limit_hold.map_or(Ok(for_limit), Err),
            Some(limit) if limit.0 < for_request.0 || usage.is_near(limit, self.settings) => Ok(for_limit),
            Some(limit) if limit.0 <= for_limit.0 => Ok((limit.0, Basis::Fits)),
            // A lower limit frees nothing unless it is also the request, so only a far one is worth the risk.
            Some(limit) if !self.guaranteed && limit.0 / 2 < for_limit.0 => Ok((limit.0, Basis::Fits)),
            Some(limit) => Ok(settle(Some(limit.0), for_limit, limit_hold)),
        };
        if self.guaranteed {
            request = limit.unwrap_or(request);
        }
        (advice.values.memory_request, advice.memory_request) = (Some(Bytes(request.0)), request.1);
        advice.values.memory_limit = limit.ok().map(|(limit, _)| Bytes(limit.max(request.0)));
        advice.memory_limit = limit.map_or_else(|hold| hold, |(_, basis)| basis);
    }

    fn advise_cpu(&self, advice: &mut Advice) {
        let usage = &self.evidence.usage;
        let (Some(p95), Some(peak)) = (usage.cpu_p95, usage.cpu_peak) else { return };
        let throttled = self.current.cpu_limit.filter(|_| usage.is_throttled(self.settings));
        let hold = (throttled.map(|_| Basis::HeldThrottling))
            .or((!usage.has_week_of_cpu()).then_some(Basis::HeldShortHistory));
        let for_request = formula::cpu_request(p95);
        let for_limit = formula::scaled_cpu(peak, LIMIT_HEADROOM);
        let mut request = settle(self.current.cpu_request.map(|own| own.0), (for_request.0, Basis::Usage), hold);
        let limit = self.current.cpu_limit.map(|limit| match throttled {
            Some(_) => (for_limit.max(formula::scaled_cpu(limit, THROTTLED_GROWTH)).0, Basis::Throttling),
            None if limit < for_request => (for_limit.0, Basis::Usage),
            None if self.guaranteed && for_limit < limit => {
                let hold = hold.or((!usage.has_week_of_peaks()).then_some(Basis::HeldSparse));
                settle(Some(limit.0), (for_limit.0, Basis::Usage), hold)
            }
            None => (limit.0, Basis::Fits),
        });
        if self.guaranteed {
            request = limit.unwrap_or(request);
        }
        (advice.values.cpu_request, advice.cpu_request) = (Some(Millicores(request.0)), request.1);
        advice.values.cpu_limit = limit.map(|(limit, _)| Millicores(limit.max(request.0)));
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use proptest::prelude::*;

    use super::*;
    use crate::{
        analysis::sizing::testing::{monitored, sampled, values},
        model::history::start_of_hour,
    };

    fn now() -> Time {
        start_of_hour(500_000)
    }

    fn advise(current: Values, evidence: &Evidence, guaranteed: bool) -> Advice {
        Case { current, evidence, guaranteed, now: now(), settings: &Settings::default() }.advise()
    }

    fn killed(evidence: Evidence, days_ago: i64, limit: Option<i64>) -> Evidence {
        let kill = OomKill { last: now() - TimeDelta::days(days_ago), limit: limit.map(Bytes::mebibytes) };
        Evidence { oom_kill: Some(kill), ..evidence }
    }

    #[test]
    fn what_may_be_cut_depends_on_the_history() {
        let current = values("cpu=1 memory=2Gi", "memory=4Gi");
        for (evidence, expected, confidence) in [
            (sampled(167, 50, 100), current, Confidence::Low),
            (sampled(168, 50, 100), values("cpu=50m memory=192Mi", "memory=4Gi"), Confidence::Medium),
            (monitored(168, 50, 100), values("cpu=50m memory=192Mi", "memory=240Mi"), Confidence::High),
        ] {
            let advice = advise(current, &evidence, false);
            assert_eq!((advice.values, advice.confidence), (expected, Some(confidence)));
        }
        assert_eq!(advise(current, &Evidence::default(), false), Advice::default());
    }

    #[test]
    fn one_sample_raises_requests_and_the_limits_in_their_way_but_sets_no_limit() {
        let busy = sampled(1, 400, 100);
        let advice = advise(values("cpu=100m memory=64Mi", "cpu=200m memory=128Mi"), &busy, false);
        assert_eq!(advice.values, values("cpu=400m memory=192Mi", "cpu=500m memory=240Mi"));
        assert_eq!(advise(Values::default(), &busy, false).values, values("cpu=400m memory=192Mi", ""));
    }

    #[test]
    fn an_oom_kill_outweighs_low_samples_and_needs_none() {
        let current = values("memory=128Mi", "memory=1Gi");
        for evidence in [monitored(336, 5, 20), Evidence::default()] {
            let advice = advise(current, &killed(evidence, 20, Some(1024)), false);
            assert_eq!(advice.values.memory_only(), values("memory=1312Mi", "memory=1664Mi"));
        }
    }

    #[test]
    fn a_recent_kill_without_a_limit_forbids_cuts() {
        let current = values("memory=4Gi", "");
        let advice = advise(current, &killed(monitored(336, 5, 20), 2, None), false);
        assert_eq!((advice.values.memory_only(), advice.memory_request), (current, Basis::HeldOomKill));
    }

    #[test]
    fn last_month_s_peak_bounds_a_cut() {
        let mut evidence = monitored(336, 5, 100);
        evidence.usage.earlier_memory_peak = Some(Bytes::mebibytes(1500));
        let advice = advise(values("memory=4Gi", "memory=4Gi"), &evidence, false);
        assert_eq!(advice.values.memory_only(), values("memory=1504Mi", "memory=4Gi"));
        let advice = advise(values("memory=8Gi", "memory=8Gi"), &evidence, false);
        assert_eq!(advice.values.memory_only(), values("memory=1504Mi", "memory=2368Mi"));
    }

    #[test]
    fn a_guaranteed_container_is_cut_only_as_its_limits_may_be() {
        let current = values("cpu=2 memory=4Gi", "cpu=2 memory=4Gi");
        assert_eq!(advise(current, &sampled(336, 400, 100), true).values, current);
        let cut = values("cpu=500m memory=240Mi", "cpu=500m memory=240Mi");
        assert_eq!(advise(current, &monitored(336, 400, 100), true).values, cut);
    }

    #[test]
    fn a_throttled_container_gets_a_higher_limit_and_no_cut() {
        let mut evidence = monitored(336, 100, 100);
        evidence.usage.throttled_percents = vec![40; 3];
        let advice = advise(values("cpu=400m", "cpu=500m"), &evidence, false);
        assert_eq!(advice.values.cpu_only(), values("cpu=400m", "cpu=750m"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]
        #[test]
        fn advice_is_safe_and_settles_once_applied(
            (request, room, peak, cpu) in (1..9000i64, 0..9000i64, 0..9000i64, 0..4000i64),
            (hours, continuous, guaranteed) in (1..340u32, any::<bool>(), any::<bool>()),
            kill in proptest::option::of(1..9000i64),
        ) {
            let limit = if guaranteed { request } else { request + room };
            let current = values(&format!("cpu={request}m memory={request}Mi"), &format!("cpu={limit}m memory={limit}Mi"));
            let mut evidence = if continuous { monitored(hours, cpu, peak) } else { sampled(hours, cpu, peak) };
            if kill.is_some() {
                evidence = killed(evidence, 10, kill);
            }
            let new = advise(current, &evidence, guaranteed).values;
            prop_assert!(new.memory_request > Some(Bytes::mebibytes(peak.max(kill.unwrap_or(0)))));
            prop_assert!(new.memory_limit >= new.memory_request && new.cpu_limit >= new.cpu_request);
            prop_assert!(hours >= 168 || (new.memory_request >= current.memory_request && new.cpu_request >= current.cpu_request));
            prop_assert!((hours >= 168 && continuous) || (new.memory_limit >= current.memory_limit && new.cpu_limit >= current.cpu_limit));
            prop_assert!(!guaranteed || (new.memory_request, new.cpu_request) == (new.memory_limit, new.cpu_limit));
            prop_assert_eq!(advise(new, &evidence, guaranteed).values, new);
        }
    }
}
