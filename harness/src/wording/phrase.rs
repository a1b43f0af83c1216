//! Every sentence that the host says to an asker, in English. The host fills in each `{name}`.

use strum::{EnumIter, EnumMessage, EnumString, IntoStaticStr};

/// One of the host's sentences. Its name in snake case is its key under `[wording]`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, EnumIter, EnumMessage, EnumString, IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub enum Phrase {
    // Refusals at admission.
    #[strum(message = "an admin")]
    AnAdmin,
    #[strum(
        message = "No tool is open to you here, so I can't look that up. Ask {contact} for access."
    )]
    Denied,
    #[strum(
        message = "I can answer you only in private. Send me a direct message or a private /ask, or ask {contact} for access here."
    )]
    DeniedInPublic,
    #[strum(
        message = "I answer only this team's full members, and not in channels shared with another organisation. Ask {contact} for access."
    )]
    DeniedOutsider,
    #[strum(
        message = "I couldn't confirm that you are a member here, so I can't answer. Try again, or ask {contact}."
    )]
    DeniedUnknown,
    #[strum(message = "An admin has paused me. Please ask again later.")]
    Paused,
    #[strum(message = "That question is longer than {limit} characters. Please shorten it.")]
    TooLong,
    #[strum(message = "I'm too busy right now. Please ask again in a minute.")]
    Busy,
    #[strum(message = "You have reached your limit of questions. Try again in {wait}.")]
    RateLimited,
    #[strum(message = "You have used your budget for today. Try again in {wait}.")]
    UserBudgetSpent,
    #[strum(message = "The team has used its budget for today. Try again in {wait}.")]
    BudgetSpent,
    #[strum(
        message = "I can't write to my audit record, and I do nothing without it. Please tell an admin."
    )]
    NotRecorded,

    // Reasons why there is no answer.
    #[strum(message = "I can't answer while a required data source is down.")]
    RequiredServerDown,
    #[strum(
        message = "I can't answer, because none of the data sources that you may use is available."
    )]
    NoToolsLoaded,
    #[strum(message = "I have more tools than my model accepts. Please tell {contact}.")]
    TooManyTools,
    #[strum(message = "Stopped.")]
    Stopped,
    #[strum(message = "I couldn't finish this question.")]
    NotFinished,
    #[strum(message = "This question was interrupted, and I couldn't finish it. Please ask again.")]
    Interrupted,
    #[strum(message = "This scheduled report was not made, because its data could not be read.")]
    ReportWithheld,
    #[strum(message = "My model's provider refused my key. Please tell {contact}.")]
    ModelKey,
    #[strum(message = "I couldn't reach my model. Try again, or tell {contact}.")]
    ModelUnreachable,
    #[strum(message = "My model is overloaded. Please try again in a few minutes.")]
    ModelBusy,
    #[strum(message = "My model's account is out of credit. Please tell {contact}.")]
    ModelQuota,
    #[strum(message = "That was more than my model can read. Try a narrower question.")]
    ModelTooLong,
    #[strum(message = "My model declined to answer that.")]
    ModelDeclined,
    #[strum(message = "My model's reply broke off. Please ask again.")]
    ModelBroken,
    #[strum(message = "My model's provider rejected the request. Please tell {contact}.")]
    ModelRejected,

    // Notices.
    #[strum(message = "The {server} server is unavailable ({cause}), so its data was not used.")]
    ServerDown,
    #[strum(message = "Held until an admin reviews a change on {server}: {tools}.")]
    ToolHeld,
    #[strum(message = "The lookup {tool} failed, so its data is missing.")]
    ToolFailed,
    #[strum(message = "The lookup {tool} took too long, so its data is missing.")]
    ToolTimedOut,
    #[strum(message = "The lookup {tool} returned too much, so its data is missing.")]
    ToolTooLarge,
    #[strum(message = "The lookup {tool} was not run, because it was not a valid call.")]
    ToolRefused,
    #[strum(
        message = "The model asked for a tool that is not available here, and nothing was run."
    )]
    UnknownTool,
    #[strum(
        message = "The result of {tool} was only partial, so counts and totals may be too low."
    )]
    Truncated,
    #[strum(message = "The data behind {tool} could not be refreshed, and is {age} old.")]
    Stale,
    #[strum(message = "Not found in the data: {figures}")]
    Unverified,
    #[strum(message = "The data says otherwise: {figures}")]
    Contradicted,
    #[strum(message = "Nothing was looked up for this answer.")]
    NoLookup,
    #[strum(message = "Stopped at the limit of {rounds} rounds of lookups.")]
    RoundLimit,
    #[strum(message = "Stopped, because the model kept repeating one lookup.")]
    Repeating,
    #[strum(message = "Stopped at the time limit of {deadline}.")]
    Deadline,
    #[strum(message = "The answer was cut off at the model's length limit.")]
    CutOff,
    #[strum(message = "I can't read attachments, so I used only the text of your message.")]
    Attachments,

    // Trouble in posting a reply.
    #[strum(
        message = "I have an answer, but couldn't display it. It is in the audit; please tell {contact}."
    )]
    NotShown,
    #[strum(
        message = "This chat would not take my reply, or part of it. It is in the audit; please tell {contact}."
    )]
    NotPosted,
    #[strum(
        message = "I couldn't attach a file that belongs to this answer, so part of it is missing. Please tell {contact}."
    )]
    FileRefused,
    #[strum(message = "I sent you the files in a direct message.")]
    FilesInDirectMessage,

    // Help, status and commands.
    #[strum(
        message = "I answer questions from your team's own data. I only read: I can't change anything."
    )]
    HelpIntro,
    #[strum(message = "To ask, mention me, send me a direct message, or use `/ask`.")]
    HelpAsking,
    #[strum(
        message = "To follow up, mention me in the answer's thread. In a direct message or a private `/ask`, just go on: I remember until you pause for an hour."
    )]
    HelpFollowUp,
    #[strum(message = "Here I can look things up with:")]
    HelpTools,
    #[strum(message = "I have nothing to look things up with here. Ask {contact}.")]
    HelpNoTools,
    #[strum(message = "`/onlooker status` shows what is down and what is left of your limit.")]
    HelpStatus,
    #[strum(message = "`/onlooker remember TEXT` proposes a rule or a definition for me to keep.")]
    HelpRemember,
    #[strum(message = "That is proposed as a note. I will use it once an admin approves it.")]
    Proposed,
    #[strum(message = "I couldn't propose that as a note, so I won't remember it. Ask {contact}.")]
    NotProposed,
    #[strum(message = "Write what to remember after the command, in at most {limit} characters.")]
    RememberWhat,
    #[strum(
        message = "Every question, lookup and answer is recorded in an audit that admins can read, private ones too."
    )]
    HelpAudited,
    #[strum(message = "I can't read attachments. Please put your question in the message.")]
    OnlyAttachments,
    #[strum(message = "All of your data sources are up.")]
    StatusAllUp,
    #[strum(
        message = "You can ask {questions} more questions right now, and have {tokens} tokens left today."
    )]
    StatusLeft,
    #[strum(message = "That is for admins. If you need it, ask {contact}.")]
    AdminsOnly,
    #[strum(
        serialize = "desk_failed",
        message = "That didn't work. Try again, or tell {contact}."
    )]
    CommandFailed,
    #[strum(message = "What can you look up for me?")]
    Suggestion,
    #[strum(message = "is looking it up…")]
    AgentStatus,

    // Buttons.
    #[strum(message = "Stop")]
    Stop,
    #[strum(message = "Helpful")]
    Helpful,
    #[strum(message = "Not helpful")]
    Unhelpful,
    #[strum(message = "Sources")]
    Sources,
    #[strum(message = "Share")]
    Share,
    #[strum(message = "What was wrong?")]
    Reason,
    #[strum(message = "Send")]
    Send,
    #[strum(message = "Thanks, that is recorded.")]
    Rated,
    #[strum(message = "Verify")]
    Verify,
    #[strum(message = "That exchange is no longer in the audit.")]
    PressGone,
    #[strum(message = "That button isn't yours to press.")]
    PressDenied,
    #[strum(message = "Only the person who asked, or an admin, can stop this.")]
    StopNotYours,
    #[strum(
        message = "Those lookups used tools that aren't open to you. Ask {contact} for access."
    )]
    SourcesDenied,
    #[strum(message = "rows: {rows}")]
    SourcesRows,
    #[strum(
        message = "I can't share that here: it, or the conversation before it, used tools that aren't allowed in this channel."
    )]
    ShareDenied,
    #[strum(message = "I couldn't post in this channel. Invite me to it, then try again.")]
    ShareFailed,
    #[strum(message = "{user} asked:")]
    SharedBy,
    #[strum(message = "Shared with the channel.")]
    Shared,

    // What stands around an answer.
    #[strum(message = "Working…")]
    Working,
    #[strum(message = "and {count} earlier")]
    WorkingEarlier,
    #[strum(message = "Looked up: {lookups}")]
    Receipt,
    #[strum(message = "verified: {name}")]
    ReceiptVerified,
    #[strum(message = "failed")]
    ReceiptFailed,
    #[strum(message = "partial")]
    ReceiptPartial,
    #[strum(message = "unfinished")]
    ReceiptUnfinished,
    #[strum(message = "There is no answer to show.")]
    NothingToShow,
    #[strum(message = "This is too long for the chat. All of it is in the attached file.")]
    RestInFile,
    #[strum(message = "The first {shown} of {total} rows. All are in the attached file.")]
    FirstRows,
    #[strum(message = "{title}: only the first {total} rows are included.")]
    RowsLeftOut,
    #[strum(message = "{title}: the chart could not be drawn, so its rows are attached.")]
    ChartAsRows,
}

impl Phrase {
    pub fn key(self) -> &'static str {
        self.into()
    }

    pub fn english(self) -> &'static str {
        self.get_message().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::Phrase;

    #[test]
    fn each_phrase_has_its_english() {
        assert_eq!(
            Phrase::iter().find(|phrase| phrase.english().is_empty()),
            None
        );
    }
}
