//! The flags of `fleet goal start` that choose each seat's agent, model and profile.

use fleet_model::{Choices, ProfileName};

use crate::error::{Code, Error, Result};

#[derive(clap::Args)]
pub struct SeatArgs {
    /// The agent that decides each next step [default: the agent that `fleet spawn` would use]
    #[arg(long, value_name = "AGENT")]
    advisor: Option<String>,
    /// The advisor's model
    #[arg(long, value_name = "MODEL")]
    advisor_model: Option<String>,
    /// The advisor's account
    #[arg(long, value_name = "PROFILE")]
    advisor_profile: Option<ProfileName>,
    /// The agents that write the code, one for each implementer, such as claude,codex [default: one
    /// implementer, with the agent that `fleet spawn` would use]
    #[arg(long, value_name = "AGENTS", value_delimiter = ',')]
    implementers: Vec<String>,
    /// The implementers' models: one for all of them, or one for each
    #[arg(long, value_name = "MODELS", value_delimiter = ',')]
    implementer_model: Vec<String>,
    /// The implementers' accounts: one for all of them, or one for each
    #[arg(long, value_name = "PROFILES", value_delimiter = ',')]
    implementer_profile: Vec<ProfileName>,
    /// Have this agent review each piece of work before it is merged
    #[arg(long, value_name = "AGENT")]
    reviewer: Option<String>,
    /// The reviewer's model
    #[arg(long, value_name = "MODEL", requires = "reviewer")]
    reviewer_model: Option<String>,
    /// The reviewer's account
    #[arg(long, value_name = "PROFILE", requires = "reviewer")]
    reviewer_profile: Option<ProfileName>,
}

impl SeatArgs {
    pub fn advisor(&self) -> Choices {
        choices(self.advisor.as_ref(), self.advisor_model.as_ref(), self.advisor_profile.as_ref())
    }

    /// `None` if the goal has no reviewer.
    pub fn reviewer(&self) -> Option<Choices> {
        let (model, profile) = (self.reviewer_model.as_ref(), self.reviewer_profile.as_ref());
        self.reviewer.as_ref().map(|agent| choices(Some(agent), model, profile))
    }

    /// Fails if a list of models or profiles does not fit the number of implementers.
    pub fn implementers(&self) -> Result<Vec<Choices>> {
        let count = self.implementers.len().max(1);
        let (models, profiles) = (&self.implementer_model, &self.implementer_profile);
        for (flag, given) in [("model", models.len()), ("profile", profiles.len())] {
            if given > 1 && given != count {
                let problem = format!(
                    "--implementer-{flag} has {given} values, and --implementers has {count}"
                );
                return Err(Error::new(Code::Usage, problem).hint("give one, or one for each"));
            }
        }
        let nth = |index| {
            let (model, profile) =
                (models.get(index).or(models.first()), profiles.get(index).or(profiles.first()));
            choices(self.implementers.get(index), model, profile)
        };
        Ok((0..count).map(nth).collect())
    }
}

/// An empty model, as in `opus,`, leaves the choice to the agent.
fn choices(
    agent: Option<&String>,
    model: Option<&String>,
    profile: Option<&ProfileName>,
) -> Choices {
    Choices {
        agent: agent.map(|agent| agent.trim().into()),
        model: model.map(|model| model.trim()).filter(|model| !model.is_empty()).map(String::from),
        profile: profile.cloned(),
        ..Choices::default()
    }
}
