//! Filters as they are typed: options of a command, or fields of the console's form.

use anyhow::{Context, Result, bail, ensure};
use harness::names::variant_named;
use harness::store::search::Filter;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::audit::Period;

/// Which exchanges to read, as typed and not yet checked.
#[derive(Clone, Default, clap::Args, serde::Deserialize)]
#[serde(default)]
pub struct Filters {
    /// Words that the question, answer or lookups hold
    #[arg(long, value_name = "WORDS")]
    pub search: Option<String>,
    /// The asker's id or name
    #[arg(long)]
    pub user: Option<String>,
    /// The channel's id or name
    #[arg(long)]
    pub channel: Option<String>,
    /// slack, discord or terminal
    #[arg(long)]
    pub platform: Option<String>,
    /// A tool that was called, as TOOL or SERVER/TOOL
    #[arg(long)]
    pub tool: Option<String>,
    /// answered, failed, unavailable, denied, rate_limited, stopped or pending
    #[arg(long)]
    pub outcome: Option<String>,
    /// A kind of notice, such as unverified or tool_error
    #[arg(long, value_name = "KIND")]
    pub notice: Option<String>,
    /// helpful or unhelpful
    #[arg(long)]
    pub rating: Option<String>,
    /// From the start of: 2027-01-31, "2027-01-31 14:30", yesterday, monday, "last month", 7d, ...
    #[arg(long, value_name = "DATE")]
    pub since: Option<String>,
    /// To the end of this date
    #[arg(long, value_name = "DATE")]
    pub until: Option<String>,
}

impl Filters {
    pub fn parse(&self, zone: &TimeZone) -> Result<Filter> {
        let now = Timestamp::now().to_zoned_datetime(zone.clone());
        let period = |typed: &Option<String>| {
            typed
                .as_deref()
                .map(|typed| Period::parse(typed, &now))
                .transpose()
        };
        let filter = Filter {
            search: self.search.clone(),
            user: self.user.as_deref().map(strip_mention),
            channel: self.channel.as_deref().map(strip_mention),
            platform: parse_variant(&self.platform, "platform")?,
            tool: self.tool.clone(),
            outcome: parse_variant(&self.outcome, "outcome")?,
            notice: parse_variant(&self.notice, "notice")?,
            helpful: match self.rating.as_deref() {
                None => None,
                Some("helpful") => Some(true),
                Some("unhelpful") => Some(false),
                Some(other) => bail!("the rating {other:?} is not one of helpful, unhelpful"),
            },
            since: period(&self.since)?.map(|period| period.start),
            before: period(&self.until)?.map(|period| period.end),
        };
        if let (Some(since), Some(before)) = (filter.since, filter.before) {
            ensure!(since < before, "`since` is later than `until`");
        }
        filter.check()?;
        Ok(filter)
    }

    /// A form sends its empty fields too.
    pub fn drop_blanks(&mut self) {
        for value in [
            &mut self.search,
            &mut self.user,
            &mut self.channel,
            &mut self.platform,
            &mut self.tool,
            &mut self.outcome,
            &mut self.notice,
            &mut self.rating,
            &mut self.since,
            &mut self.until,
        ] {
            value.take_if(|text| text.trim().is_empty());
        }
    }

    /// Each filter that is set, by name.
    pub fn pairs(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("search", &self.search),
            ("user", &self.user),
            ("channel", &self.channel),
            ("platform", &self.platform),
            ("tool", &self.tool),
            ("outcome", &self.outcome),
            ("notice", &self.notice),
            ("rating", &self.rating),
            ("since", &self.since),
            ("until", &self.until),
        ];
        all.into_iter()
            .filter_map(|(name, value)| Some((name, value.as_deref()?)))
    }

    /// Which filters are set, without their values.
    pub fn names(&self) -> String {
        self.pairs().map(|(name, _)| format!(" --{name}")).collect()
    }
}

fn parse_variant<T: std::str::FromStr + strum::VariantNames>(
    typed: &Option<String>,
    name: &str,
) -> Result<Option<T>> {
    let parse = |typed: &str| {
        variant_named(&typed.to_lowercase().replace('-', "_"))
            .with_context(|| format!("bad {name}"))
    };
    typed.as_deref().map(parse).transpose()
}

/// The id in a mention, or else the text itself. Chat turns `@alice` into `<@U0ALICE01|alice>`.
fn strip_mention(typed: &str) -> String {
    let mention = typed
        .strip_prefix('<')
        .and_then(|rest| rest.strip_suffix('>'));
    let Some(mention) = mention else {
        return typed.trim().into();
    };
    let id = mention.split('|').next().unwrap_or_default();
    id.trim_start_matches(['@', '#', '!']).into()
}
