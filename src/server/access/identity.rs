//! Who is asking, and what follows from that: the teams that they see, and whether they may triage.

use serde::{Deserialize, Serialize};

use crate::{
    config::access::{ANY, Grant, SettingsError, TokenSettings, invalid},
    push,
    report::Rights,
    secret::Secret,
    web::Triager,
};

/// Someone who has signed in.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct User {
    /// `None` after the shared password.
    pub name: Option<String>,
    pub groups: Vec<String>,
}

/// What a request that was let in may do.
pub struct Pass {
    pub rights: Rights,
    pub triager: Option<Triager>,
}

impl Pass {
    pub const READ_ALL: Self = Self { rights: Rights::ALL, triager: None };
}

/// The teams of all the user's groups together. The error is a sentence for a user who has none.
pub fn rights_of(user: &User, grants: &[Grant]) -> Result<Rights, String> {
    if grants.is_empty() {
        return Ok(Rights::ALL);
    }
    let applies = |grant: &&Grant| grant.groups.iter().any(|group| group == ANY || user.groups.contains(group));
    let teams: Vec<String> = grants.iter().filter(applies).flat_map(|grant| grant.teams.clone()).collect();
    if teams.is_empty() {
        let name = user.name.as_deref().unwrap_or("This user");
        return Err(format!("{name} is in no group that `access.rights` maps to a team."));
    }
    Ok(of_teams(&teams))
}

fn of_teams(teams: &[String]) -> Rights {
    if teams.iter().any(|team| team == ANY) { Rights::ALL } else { Rights::ALL.only_teams(teams) }
}

/// An entry of `access.tokens`.
pub struct Token {
    pub secret: Secret,
    pub name: String,
    pub rights: Rights,
    pub may_triage: bool,
}

impl Token {
    /// `others` are the secrets that open something else, and that no entry may repeat.
    pub fn load_all(entries: &[TokenSettings], others: &[&Secret]) -> Result<Vec<Self>, SettingsError> {
        let mut tokens: Vec<Self> = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let (key, variable) = (format!("tokens[{index}]"), entry.token_env.as_deref().unwrap_or_default());
            let secret = Secret::load(variable, entry.token_file.as_deref())?
                .ok_or_else(|| invalid(&key, format!("the variable {variable} is not set")))?;
            if secret.expose().chars().count() < push::SHORTEST_TOKEN {
                return Err(invalid(key, format!("the token must have at least {} characters", push::SHORTEST_TOKEN)));
            }
            let mut known = tokens.iter().map(|token| &token.secret).chain(others.iter().copied());
            if known.any(|other| other.matches(secret.expose())) {
                return Err(invalid(key, "another token has the same value, so their rights cannot be told apart"));
            }
            let (name, rights) = (format!("the token {}", entry.name), of_teams(&entry.teams));
            tokens.push(Self { secret, name, rights, may_triage: entry.triage });
        }
        Ok(tokens)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_user_gets_the_teams_of_all_their_groups_and_no_others() {
        let grants = "[{groups: [ops], teams: ['*']}, {groups: [pay], teams: [a]}, {groups: [pay, web], teams: [b]}]";
        let grants: Vec<Grant> = serde_saphyr::from_str(grants).unwrap();
        let rights = |groups: &[&str]| {
            rights_of(&User { name: None, groups: groups.iter().map(|name| name.to_string()).collect() }, &grants).ok()
        };
        assert_eq!(rights(&["web", "ops"]), Some(Rights::ALL));
        assert_eq!(rights(&["pay"]), Some(Rights::ALL.only_teams(["a", "b"])));
        assert_eq!((rights(&["*", "Pay"]), rights(&[])), (None, None));
        assert_eq!(rights_of(&User::default(), &[]), Ok(Rights::ALL));
    }
}
