//! Which profile gets the next worker.

use jiff::Timestamp;

use super::{Account, Profile, ProfileName};

/// A profile, with all that is known of it.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub profile: Profile,
    pub account: Account,
    /// Whether it may be used unasked.
    pub is_listed: bool,
    pub is_main_agents: bool,
    pub fault: Option<String>,
    /// Workers on its account, in every repository.
    pub live: usize,
    /// Those of them that are not at rest.
    pub busy: usize,
}

#[derive(Debug, Clone)]
pub struct RouteRequest<'a> {
    pub agent: &'a str,
    /// Whether the other built-in agent will do.
    pub or_another: bool,
    pub model: Option<&'a str>,
    /// Any profile that is not in use comes before any that is.
    pub prefers_free: bool,
    /// For a reviewer: the builder's profile. A third one comes before it and the main agent's.
    pub builders: Option<&'a ProfileName>,
    pub max_usage: f64,
    pub now: Timestamp,
}

/// Why a profile is passed over. The last two only put it behind the others.
#[derive(Debug, Clone, PartialEq)]
pub enum Objection {
    NotListed,
    Faulty(String),
    Limited(Timestamp),
    PastMaxUsage(f64),
    MainAgents,
}

impl Objection {
    pub fn rules_out(&self) -> bool {
        !matches!(self, Self::PastMaxUsage(_) | Self::MainAgents)
    }
}

impl Candidate {
    pub fn objection(&self, request: &RouteRequest) -> Option<Objection> {
        let unlisted = (!self.is_listed).then_some(Objection::NotListed);
        unlisted.or_else(|| self.risk(request))
    }

    /// What someone who names the profile should be warned of.
    pub fn risk(&self, request: &RouteRequest) -> Option<Objection> {
        let past_max = self.used_percent(request).filter(|used| *used >= request.max_usage);
        (self.fault.clone().map(Objection::Faulty))
            .or(self
                .account
                .limited_until(self.model(request), request.now)
                .map(Objection::Limited))
            .or(past_max.map(Objection::PastMaxUsage))
            .or(self.is_main_agents.then_some(Objection::MainAgents))
    }

    pub fn used_percent(&self, request: &RouteRequest) -> Option<f64> {
        self.account.usage.at(request.now).used_percent(self.model(request))
    }

    /// When its limit ends, or else when its fuller window resets.
    pub fn resets_at(&self, now: Timestamp) -> Option<Timestamp> {
        let usage = self.account.usage.at(now);
        let windows = [usage.five_hour, usage.weekly].into_iter().flatten();
        let fuller = windows.max_by(|a, b| a.used_percent.total_cmp(&b.used_percent));
        (self.account.limited_until(self.profile.model.as_deref(), now))
            .or(fuller.and_then(|it| it.resets_at))
    }

    pub fn suits(&self, request: &RouteRequest) -> bool {
        self.profile.agent == request.agent || (request.or_another && self.profile.is_built_in)
    }

    fn model<'a>(&'a self, request: &RouteRequest<'a>) -> Option<&'a str> {
        request
            .model
            .filter(|_| self.profile.agent == request.agent)
            .or(self.profile.model.as_deref())
    }

    /// The headroom that a new worker would have if the account's workers shared it evenly.
    fn share(&self, request: &RouteRequest) -> f64 {
        (100.0 - self.used_percent(request).unwrap_or(0.0)).max(1.0) / (self.live + 1) as f64
    }
}

/// The best profile, or else the earliest reset of those that are only limited.
pub fn choose<'a>(
    candidates: &'a [Candidate],
    request: &RouteRequest,
) -> Result<&'a Candidate, Option<Timestamp>> {
    let suitable = || candidates.iter().filter(|candidate| candidate.suits(request));
    let drawbacks = |it: &Candidate| {
        let past_max = matches!(it.objection(request), Some(Objection::PastMaxUsage(_)));
        (
            past_max,
            request.builders.map(|builders| (*builders == it.profile.name, it.is_main_agents)),
            it.profile.agent != request.agent,
            it.is_main_agents,
            request.prefers_free && it.busy > 0,
        )
    };
    let usable = suitable().filter(|it| !it.objection(request).is_some_and(|it| it.rules_out()));
    let best = usable.min_by(|one, other| {
        drawbacks(one)
            .cmp(&drawbacks(other))
            .then(other.share(request).total_cmp(&one.share(request)))
    });
    best.ok_or_else(|| {
        let reset = |it: &Candidate| match it.objection(request) {
            Some(Objection::Limited(until)) => Some(until),
            _ => None,
        };
        suitable().filter_map(reset).min()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::profile;
    use crate::{Limit, Window};

    const REQUEST: RouteRequest = RouteRequest {
        builders: None,
        agent: "claude",
        or_another: false,
        model: None,
        prefers_free: false,
        max_usage: 90.0,
        now: Timestamp::UNIX_EPOCH,
    };

    fn used(name: &str, used_percent: f64) -> Candidate {
        let mut account = Account::default();
        account.usage.weekly = Some(Window { used_percent, resets_at: None });
        let profile = profile(name);
        Candidate {
            profile,
            account,
            is_listed: true,
            is_main_agents: false,
            fault: None,
            live: 0,
            busy: 0,
        }
    }

    fn limited(name: &str, second: i64) -> Candidate {
        let mut candidate = used(name, 0.0);
        let until = Timestamp::from_second(second).unwrap();
        candidate.account.limit = Some(Limit { until, model: None, strikes: 0 });
        candidate
    }

    fn chosen(candidates: &[Candidate], request: &RouteRequest) -> String {
        choose(candidates, request).unwrap().profile.name.to_string()
    }

    #[test]
    fn headroom_is_shared_among_workers() {
        let mut candidates = [used("a", 60.0), used("b", 10.0)];
        let order = [(); 4].map(|()| {
            let name = chosen(&candidates, &REQUEST);
            candidates[usize::from(name == "b")].live += 1;
            name
        });
        assert_eq!(order, ["b", "b", "a", "b"]);
    }

    #[test]
    fn each_drawback_gives_way_to_a_profile_without_it() {
        let mut codex = used("codex", 0.0);
        codex.profile.agent = "codex".into();
        let mut candidates = vec![
            limited("limited", 9),
            Candidate { is_listed: false, ..used("unlisted", 0.0) },
            used("full", 95.0),
            codex,
            Candidate { is_main_agents: true, ..used("main", 0.0) },
            Candidate { busy: 1, ..used("busy", 0.0) },
            used("plain", 80.0),
        ];
        let request = RouteRequest { or_another: true, prefers_free: true, ..REQUEST };
        assert_eq!(chosen(&candidates[..4], &REQUEST), "full");
        for name in ["plain", "busy", "main", "codex", "full"] {
            assert_eq!(chosen(&candidates, &request), name);
            candidates.pop();
        }
        candidates.push(limited("sooner", 5));
        assert_eq!(choose(&candidates, &request).unwrap_err().unwrap().as_second(), 5);
    }

    #[test]
    fn a_full_window_of_one_model_counts_for_that_model_only() {
        let mut opus_is_full = used("a", 0.0);
        let full = Window { used_percent: 91.0, resets_at: None };
        opus_is_full.account.usage.of_model = Some(("Opus".into(), full));
        let candidates = [opus_is_full, used("b", 50.0)];
        assert_eq!(
            chosen(&candidates, &RouteRequest { model: Some("claude-opus-5"), ..REQUEST }),
            "b"
        );
        assert_eq!(chosen(&candidates, &RouteRequest { model: Some("sonnet"), ..REQUEST }), "a");
    }
}
