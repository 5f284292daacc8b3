//! Whether what the OpenID provider says of a user lets them in.

use serde::Deserialize;
use serde_json::Value;

use crate::config::access::OidcSettings;

const GOOGLE: &str = "https://accounts.google.com";

#[derive(Deserialize)]
pub struct Claims(pub Value);

impl Claims {
    pub fn subject(&self) -> Option<&str> {
        self.0["sub"].as_str()
    }

    /// Adds the claims that `self` lacks. An address and its verification stay a pair.
    pub fn completed_by(mut self, other: Self) -> Self {
        if let (Value::Object(claims), Value::Object(mut other)) = (&mut self.0, other.0) {
            if !claims.contains_key("email") {
                claims.remove("email_verified");
            } else if claims.get("email") != other.get("email") {
                other.remove("email_verified");
            }
            for (name, value) in other {
                claims.entry(name).or_insert(value);
            }
        }
        self
    }

    /// The user's name, or a sentence that tells them why not.
    pub fn admit(&self, settings: &OidcSettings) -> Result<String, String> {
        let email = self.0["email"].as_str();
        let name = email.or(self.subject()).unwrap_or("This user");
        let groups = self.groups(&settings.groups_claim);
        let in_group = settings.allowed_groups.iter().any(|allowed| groups.contains(&allowed.as_str()));
        let is_allowed = |domain: &str| {
            settings.allowed_domains.iter().any(|allowed| allowed.trim_start_matches('@').eq_ignore_ascii_case(domain))
        };
        let domain = email.and_then(|email| email.rsplit_once('@')).map(|(_, domain)| domain);
        let in_domain = domain.is_some_and(is_allowed);
        // Anyone can open a personal Google account under a work address, and keeps it after leaving. Only `hd`
        // says that the organisation manages the account.
        let is_google = settings.issuer.trim_end_matches('/') == GOOGLE;
        let is_gmail = domain.is_some_and(|domain| domain.eq_ignore_ascii_case("gmail.com"));
        let hosted_domain = self.0["hd"].as_str();
        let is_managed = !is_google || is_gmail || hosted_domain.is_some_and(is_allowed);
        // Some providers send the flag as a string.
        let is_verified = self.0["email_verified"] == true || self.0["email_verified"] == "true";
        if in_group || (in_domain && is_verified && is_managed) {
            Ok(name.to_owned())
        } else if !settings.allowed_groups.is_empty() && self.has_groups_overage(&settings.groups_claim) {
            Err(format!(
                "{name} is in too many groups for the provider to list them (a groups overage). In Entra ID, have the \
                 token list only the groups that are assigned to the application, or use app roles with \
                 `groups_claim: roles`."
            ))
        } else if in_domain && !is_managed {
            Err(match hosted_domain {
                Some(other) => {
                    format!("{name} belongs to the Google Workspace of {other}, which is not an allowed domain.")
                }
                None => format!("{name} is a personal Google account. Use the account that your organisation manages."),
            })
        } else if in_domain {
            Err(format!("The provider does not say that the address {name} is verified."))
        } else if groups.is_empty() && !settings.allowed_groups.is_empty() {
            Err(format!("{name} is not allowed. The provider sent no groups in the claim {}.", settings.groups_claim))
        } else {
            Err(format!("{name} is in no allowed group or e-mail domain."))
        }
    }

    /// Beyond 200 groups, Entra ID leaves the claim out, and says where the list could be fetched.
    fn has_groups_overage(&self, claim: &str) -> bool {
        let has_groups = claim == "groups" && (self.0["hasgroups"] == true || self.0["hasgroups"] == "true");
        self.groups(claim).is_empty() && (has_groups || !self.0["_claim_names"][claim].is_null())
    }

    /// The claim's name is taken whole (`https://example.com/groups`), else as a path (`realm_access.roles`).
    pub fn groups(&self, claim: &str) -> Vec<&str> {
        match self.0.get(claim).unwrap_or_else(|| claim.split('.').fold(&self.0, |value, key| &value[key])) {
            Value::Array(groups) => groups.iter().filter_map(Value::as_str).collect(),
            group => group.as_str().into_iter().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn admits(claims: Claims, groups_claim: &str) -> bool {
        let settings = OidcSettings {
            allowed_groups: vec!["platform".into()],
            allowed_domains: vec!["example.com".into()],
            groups_claim: groups_claim.into(),
            ..OidcSettings::default()
        };
        claims.admit(&settings).is_ok()
    }

    #[test]
    fn an_allowed_group_or_a_verified_address_in_an_allowed_domain_admits() {
        for (claims, expected) in [
            (json!({"groups": ["dev", "platform"]}), true),
            (json!({"groups": "platform"}), true),
            (json!({"groups": ["platform-guests", 7]}), false),
            (json!({"email": "a@Example.COM", "email_verified": true}), true),
            (json!({"email": "a@example.com", "email_verified": "true"}), true),
            (json!({"email": "a@example.com", "email_verified": false}), false),
            (json!({"email": "a@example.com"}), false),
            (json!({"email": "a@sub.example.com", "email_verified": true}), false),
            (json!({"email": "a@example.com@example.org", "email_verified": true}), false),
            (json!(null), false),
        ] {
            assert_eq!(admits(Claims(claims.clone()), "groups"), expected, "{claims}");
        }
    }

    #[test]
    fn google_admits_only_accounts_that_an_allowed_domain_manages() {
        let settings =
            OidcSettings { issuer: GOOGLE.into(), allowed_domains: vec!["example.com".into()], ..Default::default() };
        let admit = |hd| Claims(json!({"email": "a@example.com", "email_verified": true, "hd": hd})).admit(&settings);
        assert_eq!(admit(json!("Example.com")).unwrap(), "a@example.com");
        assert!(admit(json!(null)).unwrap_err().contains("a personal Google account"));
        assert!(admit(json!("example.org")).unwrap_err().contains("Workspace of example.org"));
    }

    #[test]
    fn a_groups_overage_is_named() {
        let settings = OidcSettings { allowed_groups: vec!["platform".into()], ..Default::default() };
        for claims in [json!({"_claim_names": {"groups": "src1"}}), json!({"hasgroups": true})] {
            assert!(Claims(claims).admit(&settings).unwrap_err().contains("groups overage"));
        }
        assert!(Claims(json!({})).admit(&settings).unwrap_err().contains("sent no groups"));
    }

    #[test]
    fn the_groups_claim_may_be_nested_or_hold_dots() {
        assert!(admits(Claims(json!({"realm_access": {"roles": ["platform"]}})), "realm_access.roles"));
        assert!(admits(Claims(json!({"https://example.com/groups": ["platform"]})), "https://example.com/groups"));
    }

    #[test]
    fn one_address_cannot_borrow_the_verification_of_another() {
        let token = || Claims(json!({"email": "a@example.com"}));
        let info = |email| Claims(json!({"email": email, "email_verified": true}));
        assert!(admits(token().completed_by(info("a@example.com")), "groups"));
        assert!(!admits(token().completed_by(info("a@example.org")), "groups"));
    }
}
