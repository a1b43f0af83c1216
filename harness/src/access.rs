//! Who may use which tools, where.

use globset::{Glob, GlobSet, GlobSetBuilder};
use mcp_client::ToolId;
use serde::Deserialize;

use crate::platform::{Platform, PlatformId};
use crate::question::{Asker, SCHEDULE_USER, Standing};
use crate::wording::Phrase;

/// One `[[access]]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub channels: Option<Vec<Selector>>,
    pub users: Option<Vec<Selector>>,
    pub groups: Option<Vec<Selector>>,
    pub tools: ToolPatterns,
    /// The subfolders of `knowledge/` that it gives.
    #[serde(default)]
    pub knowledge: Vec<String>,
    #[serde(default)]
    pub outsiders: bool,
}

/// One entry of a rule's `channels`, `users` or `groups`.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "String")]
pub enum Selector {
    /// Anyone or anywhere, written as `*`.
    Any,
    /// The user that schedules ask as, on every platform.
    Schedule,
    Id(PlatformId),
}

/// Patterns over `server/tool`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct ToolPatterns {
    pub written: Vec<String>,
    set: GlobSet,
}

/// What the rules give one asker in one place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Grant {
    Everything,
    /// The tools of these rules, by index. Never empty.
    Rules(Vec<usize>),
}

/// Why the rules give an asker nothing in this place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denial {
    UnknownMembership,
    NotAMember,
    NoRule,
    /// No rule matches here, but one would in private.
    OnlyInPrivate,
}

pub fn decide(rules: &[Rule], asker: &Asker) -> Result<Grant, Denial> {
    if asker.platform == Platform::Terminal {
        return Ok(Grant::Everything);
    }
    let matching: Vec<_> = (0..rules.len())
        .filter(|&index| rules[index].mismatch(asker).is_none())
        .collect();
    match asker.standing {
        Standing::Unknown => Err(Denial::UnknownMembership),
        Standing::Stranger => Err(Denial::NotAMember),
        Standing::Member if rules.is_empty() => Ok(Grant::Everything),
        _ if !matching.is_empty() => Ok(Grant::Rules(matching)),
        Standing::Outsider => Err(Denial::NotAMember),
        Standing::Member => {
            let in_private = Asker {
                private: true,
                ..asker.clone()
            };
            let works_in_private = rules
                .iter()
                .any(|rule| rule.mismatch(&in_private).is_none());
            if works_in_private {
                Err(Denial::OnlyInPrivate)
            } else {
                Err(Denial::NoRule)
            }
        }
    }
}

impl Rule {
    /// Why this rule does not apply to the asker, if it does not.
    pub fn mismatch(&self, asker: &Asker) -> Option<&'static str> {
        let admits = |selectors: &Option<Vec<Selector>>, ids: &[String]| match selectors {
            Some(selectors) => selectors
                .iter()
                .any(|selector| selector.matches(asker.platform, ids)),
            None => true,
        };
        if asker.standing != Standing::Member && !self.outsiders {
            Some("it is not open to outsiders")
        } else if self.channels.is_none() && !asker.private {
            Some("it has no `channels`, so it holds only in private")
        } else if !admits(&self.channels, std::slice::from_ref(&asker.channel)) {
            Some("the channel is not in `channels`")
        } else if !admits(&self.users, std::slice::from_ref(&asker.user)) {
            Some("the user is not in `users`")
        } else if !admits(&self.groups, &asker.groups) {
            Some("the user is in none of `groups`")
        } else {
            None
        }
    }
}

impl Selector {
    pub fn id(&self) -> Option<&PlatformId> {
        match self {
            Self::Id(id) => Some(id),
            Self::Any | Self::Schedule => None,
        }
    }

    fn matches(&self, platform: Platform, ids: &[String]) -> bool {
        match self {
            Self::Any => true,
            Self::Schedule => ids.iter().any(|id| id == SCHEDULE_USER),
            Self::Id(wanted) => ids.iter().any(|id| wanted.is(platform, id)),
        }
    }
}

impl From<String> for Selector {
    fn from(written: String) -> Self {
        match written.as_str() {
            "*" => Self::Any,
            SCHEDULE_USER => Self::Schedule,
            _ => Self::Id(written.into()),
        }
    }
}

impl Grant {
    /// What each rule gives by itself. With no rules, the one grant that every member has.
    pub fn of_each_rule(rules: &[Rule]) -> Vec<Self> {
        if rules.is_empty() {
            return vec![Self::Everything];
        }
        (0..rules.len())
            .map(|rule| Self::Rules(vec![rule]))
            .collect()
    }

    pub fn has_audience(&self, rules: &[Rule], audience: &str) -> bool {
        let names_it = |index: &usize| {
            rules[*index]
                .knowledge
                .iter()
                .any(|name| name == audience || name == "*")
        };
        match self {
            Self::Everything => true,
            Self::Rules(matching) => matching.iter().any(names_it),
        }
    }

    pub fn allows(&self, rules: &[Rule], tool: &ToolId) -> bool {
        match self {
            Self::Everything => true,
            Self::Rules(matching) => {
                let name = tool.to_string();
                matching
                    .iter()
                    .any(|&index| rules[index].tools.set.is_match(&name))
            }
        }
    }
}

impl Denial {
    pub fn phrase(self) -> Phrase {
        match self {
            Self::UnknownMembership => Phrase::DeniedUnknown,
            Self::NotAMember => Phrase::DeniedOutsider,
            Self::NoRule => Phrase::Denied,
            Self::OnlyInPrivate => Phrase::DeniedInPublic,
        }
    }
}

impl TryFrom<Vec<String>> for ToolPatterns {
    type Error = String;

    fn try_from(written: Vec<String>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for pattern in &written {
            if pattern != "*" && !pattern.contains('/') {
                return Err(format!(
                    "{pattern:?} needs its server, as in \"SERVER/{pattern}\""
                ));
            }
            set.add(Glob::new(pattern).map_err(|error| error.to_string())?);
        }
        Ok(Self {
            set: set.build().map_err(|error| error.to_string())?,
            written,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn check(rules: Value, standing: Standing, private: bool) -> Result<Grant, Denial> {
        let asker = Asker {
            platform: Platform::Slack,
            user: "U1".into(),
            groups: vec!["S1".into()],
            channel: "C1".into(),
            standing,
            private,
            ..Asker::default()
        };
        decide(&serde_json::from_value::<Vec<Rule>>(rules).unwrap(), &asker)
    }

    #[test]
    fn without_rules_only_members_may_ask() {
        assert_eq!(
            check(json!([]), Standing::Member, false),
            Ok(Grant::Everything)
        );
        assert_eq!(
            check(json!([]), Standing::Outsider, true),
            Err(Denial::NotAMember)
        );
    }

    #[test]
    fn every_field_must_match_and_an_empty_list_matches_nobody() {
        let rules = json!([
            {"channels": ["C1"], "users": [], "tools": ["*"]},
            {"channels": ["*"], "users": ["U1"], "groups": ["S2"], "tools": ["*"]},
            {"channels": ["C1"], "groups": ["S1"], "tools": ["a/*"]},
        ]);
        assert_eq!(
            check(rules, Standing::Member, false),
            Ok(Grant::Rules(vec![2]))
        );
    }

    #[test]
    fn a_rule_without_channels_holds_only_in_private() {
        let rules = json!([{"users": ["U1"], "tools": ["*"]}]);
        assert_eq!(
            check(rules.clone(), Standing::Member, false),
            Err(Denial::OnlyInPrivate)
        );
        assert_eq!(
            check(rules, Standing::Member, true),
            Ok(Grant::Rules(vec![0]))
        );
    }

    #[test]
    fn outsiders_get_only_the_rules_open_to_them() {
        let rules = json!([{"channels": ["*"], "tools": ["*"]}, {"channels": ["*"], "tools": ["a/b"], "outsiders": true}]);
        assert_eq!(
            check(rules.clone(), Standing::Outsider, false),
            Ok(Grant::Rules(vec![1]))
        );
        assert_eq!(
            check(rules.clone(), Standing::Stranger, false),
            Err(Denial::NotAMember)
        );
        assert_eq!(
            check(rules, Standing::Unknown, false),
            Err(Denial::UnknownMembership)
        );
    }
}
