//! Chooses the profile that the next worker runs on.

use jiff::Timestamp;

use super::{Account, Profile, ProfileName};

/// A profile, with the facts that routing weighs.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub profile: Profile,
    pub account: Account,
    /// Whether fleet may choose the profile when the user has not named it.
    pub is_listed: bool,
    /// Whether the main agent, which is the user's own session, runs on the same account.
    pub is_main_agents: bool,
    /// Why the profile cannot be used. `None` means that no problem is known.
    pub fault: Option<String>,
    /// Why the profile might not work, though it may well. It is then a last resort.
    pub doubt: Option<String>,
    /// The number of live workers on the account, in all repositories.
    pub live: usize,
    /// The number of those workers whose task is not at rest.
    pub busy: usize,
}

/// What a new worker needs from its profile.
#[derive(Debug, Clone)]
pub struct RouteRequest<'a> {
    pub agent: &'a str,
    /// Whether a profile of a different built-in agent is acceptable too.
    pub allows_other_agent: bool,
    /// The model that the user asked for. `None` means the profile's own.
    pub model: Option<&'a str>,
    /// Whether to prefer an account with no busy worker, even if another has more quota left.
    pub prefers_free: bool,
    /// When routing a reviewer, the profile that built the work. A profile that is neither the
    /// builder's nor the main agent's is then preferred.
    pub builder_profile: Option<&'a ProfileName>,
    /// The percentage of quota at which a profile becomes a last resort.
    pub max_usage: f64,
    pub now: Timestamp,
}

/// A reason not to choose a profile.
#[derive(Debug, Clone, PartialEq)]
pub enum Objection {
    /// The profile may be used only when the user names it.
    NotListed,
    /// The profile cannot be used, for this reason.
    Faulty(String),
    /// The account is at a usage limit until this time.
    Limited(Timestamp),
    /// The profile might not work, for this reason.
    Doubtful(String),
    /// The account has used this percentage of its quota, which is `max_usage` or more.
    PastMaxUsage(f64),
    /// The main agent needs the same account's quota.
    MainAgents,
}

impl Objection {
    /// Whether the profile cannot be chosen at all. Otherwise it only ranks behind other profiles.
    pub fn rules_out(&self) -> bool {
        !matches!(self, Self::Doubtful(_) | Self::PastMaxUsage(_) | Self::MainAgents)
    }
}

impl Candidate {
    /// The most serious reason not to choose this profile automatically, if there is any.
    pub fn objection(&self, request: &RouteRequest) -> Option<Objection> {
        if !self.is_listed {
            return Some(Objection::NotListed);
        }
        self.risk(request)
    }

    /// The objection to warn of when the user names this profile. Naming a profile overrides
    /// [`Objection::NotListed`].
    pub fn risk(&self, request: &RouteRequest) -> Option<Objection> {
        if let Some(fault) = &self.fault {
            return Some(Objection::Faulty(fault.clone()));
        }
        if let Some(until) = self.account.limited_until(self.model(request), request.now) {
            return Some(Objection::Limited(until));
        }
        if let Some(doubt) = &self.doubt {
            return Some(Objection::Doubtful(doubt.clone()));
        }
        if let Some(used) = self.used_percent(request)
            && used >= request.max_usage
        {
            return Some(Objection::PastMaxUsage(used));
        }
        self.is_main_agents.then_some(Objection::MainAgents)
    }

    /// How much of the account's quota for the requested model is used. `None` means unknown.
    pub fn used_percent(&self, request: &RouteRequest) -> Option<f64> {
        self.account.usage.at(request.now).used_percent(self.model(request))
    }

    /// When the account's limit ends or, with no limit, when the fuller of its five-hour and weekly
    /// windows resets. `None` means unknown.
    pub fn resets_at(&self, now: Timestamp) -> Option<Timestamp> {
        if let Some(until) = self.account.limited_until(self.profile.model.as_deref(), now) {
            return Some(until);
        }
        let usage = self.account.usage.at(now);
        let windows = [usage.five_hour, usage.weekly].into_iter().flatten();
        windows.max_by(|a, b| a.used_percent.total_cmp(&b.used_percent))?.resets_at
    }

    /// Whether the profile belongs to an agent that the request accepts.
    pub fn suits(&self, request: &RouteRequest) -> bool {
        self.profile.agent == request.agent
            || (request.allows_other_agent && self.profile.is_built_in)
    }

    /// The model that a worker would run here. A requested model applies only to the requested
    /// agent.
    fn model<'a>(&'a self, request: &RouteRequest<'a>) -> Option<&'a str> {
        if self.profile.agent == request.agent && request.model.is_some() {
            return request.model;
        }
        self.profile.model.as_deref()
    }

    fn drawbacks(&self, request: &RouteRequest) -> Drawbacks {
        Drawbacks {
            is_doubtful: self.doubt.is_some(),
            is_past_max_usage: matches!(self.objection(request), Some(Objection::PastMaxUsage(_))),
            reviews_on_builders_profile: request.builder_profile == Some(&self.profile.name),
            reviews_on_main_agents_account: request.builder_profile.is_some()
                && self.is_main_agents,
            is_another_agent: self.profile.agent != request.agent,
            is_main_agents: self.is_main_agents,
            is_busy: request.prefers_free && self.busy > 0,
        }
    }

    /// The percentage of quota that a new worker would get if the account's workers shared the
    /// remainder evenly.
    fn headroom(&self, request: &RouteRequest) -> f64 {
        (100.0 - self.used_percent(request).unwrap_or(0.0)).max(1.0) / (self.live + 1) as f64
    }
}

/// What counts against a usable profile. Fields are compared in order, so the worst comes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Drawbacks {
    is_doubtful: bool,
    is_past_max_usage: bool,
    reviews_on_builders_profile: bool,
    reviews_on_main_agents_account: bool,
    is_another_agent: bool,
    is_main_agents: bool,
    is_busy: bool,
}

/// Chooses the usable profile with the mildest drawbacks and, among equals, the most headroom.
///
/// If no profile is usable, the error is the earliest time at which a usage limit ends, or `None`
/// if waiting would not help.
pub fn choose<'a>(
    candidates: &'a [Candidate],
    request: &RouteRequest,
) -> Result<&'a Candidate, Option<Timestamp>> {
    let suitable = || candidates.iter().filter(|candidate| candidate.suits(request));
    let usable = suitable().filter(|it| !it.objection(request).is_some_and(|why| why.rules_out()));
    let best = usable.min_by(|a, b| {
        let by_headroom = b.headroom(request).total_cmp(&a.headroom(request));
        a.drawbacks(request).cmp(&b.drawbacks(request)).then(by_headroom)
    });
    let limit_end = |candidate: &Candidate| match candidate.objection(request) {
        Some(Objection::Limited(until)) => Some(until),
        _ => None,
    };
    best.ok_or_else(|| suitable().filter_map(limit_end).min())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::profile;
    use crate::{Limit, Window};

    const REQUEST: RouteRequest = RouteRequest {
        builder_profile: None,
        agent: "claude",
        allows_other_agent: false,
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
            doubt: None,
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
    fn the_mildest_drawback_wins() {
        let mut codex = used("codex", 0.0);
        codex.profile.agent = "codex".into();
        let mut candidates = vec![
            limited("limited", 9),
            Candidate { is_listed: false, ..used("unlisted", 0.0) },
            Candidate { doubt: Some("expired".into()), ..used("doubtful", 0.0) },
            used("full", 95.0),
            codex,
            Candidate { is_main_agents: true, ..used("main", 0.0) },
            Candidate { busy: 1, ..used("busy", 0.0) },
            used("plain", 80.0),
        ];
        let request = RouteRequest { allows_other_agent: true, prefers_free: true, ..REQUEST };
        assert_eq!(chosen(&candidates[..5], &REQUEST), "full");
        for name in ["plain", "busy", "main", "codex", "full", "doubtful"] {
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
