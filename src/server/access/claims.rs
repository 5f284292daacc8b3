//! Whether what the OpenID provider says of a user lets them in.

use serde::Deserialize;
use serde_json::Value;

use super::OidcSettings;

#[derive(Deserialize)]
pub struct Claims(pub Value);

impl Claims {
    pub fn subject(&self) -> Option<&str> {
        self.0["sub"].as_str()
    }

    /// Adds the claims that `self` lacks. An address and its verification stay a pair.
    pub fn completed_by(mut self, other: Self) -> Self {
        if let (Value::Object(own), Value::Object(mut other)) = (&mut self.0, other.0) {
            if !own.contains_key("email") {
                own.remove("email_verified");
            } else if own.get("email") != other.get("email") {
                other.remove("email_verified");
            }
            for (name, value) in other {
                own.entry(name).or_insert(value);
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
        let in_domain = email.and_then(|email| email.rsplit_once('@')).is_some_and(|(_, domain)| {
            settings.allowed_domains.iter().any(|allowed| allowed.trim_start_matches('@').eq_ignore_ascii_case(domain))
        });
        // Some providers send the flag as a string.
        let is_verified = self.0["email_verified"] == true || self.0["email_verified"] == "true";
        if in_group || (in_domain && is_verified) {
            Ok(name.to_owned())
        } else if in_domain {
            Err(format!("The provider does not say that the address {name} is verified."))
        } else if groups.is_empty() && !settings.allowed_groups.is_empty() {
            Err(format!("{name} is not allowed. The provider sent no groups in the claim {}.", settings.groups_claim))
        } else {
            Err(format!("{name} is in no allowed group or e-mail domain."))
        }
    }

    /// The claim's name is taken whole (`https://example.com/groups`), else as a path (`realm_access.roles`).
    fn groups(&self, claim: &str) -> Vec<&str> {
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
