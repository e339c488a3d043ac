//! Reading an answer from the person's terminal.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use byleave_domain::prelude::*;
use byleave_proto::v1::{AnswerGateRequest, Gate, GrantScope, Remember};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};
use tokio::time::sleep;

/// Time to see that one question has closed, so that keys meant for it do not answer the next.
const SETTLE: Duration = Duration::from_millis(400);

/// Whether someone can both see a question and type an answer. A background job cannot ask.
pub fn is_attended() -> bool {
    io::stdout().is_terminal() && tcgetpgrp(io::stdin()) == Ok(rustix::process::getpgrp())
}

/// Throws away all that was typed so far, finished lines and unfinished ones.
pub async fn discard_input() -> io::Result<()> {
    sleep(SETTLE).await;
    Ok(tcflush(io::stdin(), QueueSelector::IFlush)?)
}

/// The next line, or nothing at the end of the input. It reads only what is there, so dropping it
/// leaves no reader behind to take a line from the next question.
pub(crate) async fn read_line() -> io::Result<String> {
    let mut line = Vec::new();
    while !line.ends_with(b"\n") {
        let (stdin, now) = (io::stdin(), Timespec::default());
        if !is_attended() || poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&now))? == 0 {
            sleep(Duration::from_millis(30)).await;
            continue;
        }
        let mut buffer = [0; 1024];
        match rustix::io::read(stdin, &mut buffer)? {
            0 => break,
            count => line.extend(buffer.iter().take(count)),
        }
    }
    Ok(String::from_utf8_lossy(&line).into_owned())
}

/// Asks, and returns the line that is typed after that, trimmed.
pub async fn ask(question: &str) -> anyhow::Result<String> {
    discard_input().await?;
    byleave_output::write(question)?;
    Ok(read_line().await?.trim().to_owned())
}

/// Whether the person answers yes. Enter alone gives `default`.
pub async fn agrees(question: &str, default: bool) -> anyhow::Result<bool> {
    discard_input().await?;
    byleave_output::write(&format!("{question} [{}] ", if default { "Y/n" } else { "y/N" }))?;
    let line = read_line().await?.to_lowercase();
    Ok(matches!(line.trim(), "y" | "yes")
        || (default && line.trim().is_empty() && !line.is_empty()))
}

/// The options that a line picks, and the reason after them. Nothing is a default.
pub(crate) fn parse(line: &str, gate: &Gate) -> Option<AnswerGateRequest> {
    let line = line.trim();
    let first_word = line.split_once(char::is_whitespace).filter(|_| gate.picks(line).is_none());
    let (word, reason) = first_word.unwrap_or((line, ""));
    let scope = match word {
        "run" if !gate.grant_patterns.is_empty() => Some(GrantScope::Run),
        "project" if !gate.grant_patterns.is_empty() => Some(GrantScope::Project),
        _ => None,
    };
    let word = if scope.is_some() { "allow" } else { word };
    Some(AnswerGateRequest {
        options: gate.picks(word)?,
        reason: reason.trim().to_owned(),
        remember: scope.map(|scope| Remember { scope: scope.into(), ..Remember::default() }),
        ..AnswerGateRequest::default()
    })
}

#[cfg(test)]
mod tests {
    use byleave_proto::v1::{GateOption, GrantPattern};

    use super::*;

    #[test]
    fn only_a_number_or_a_whole_word_picks_an_option() {
        let options = ["allow", "deny"].map(|id| GateOption::new(id, "")).into();
        let gate =
            Gate { options, grant_patterns: vec![GrantPattern::default()], ..Gate::default() };
        let picked = |line| {
            let answer = parse(line, &gate)?;
            Some(format!(
                "{}/{}/{}",
                answer.options.concat(),
                answer.reason,
                answer.remember.is_some()
            ))
        };
        assert_eq!(picked("1\n").unwrap(), "allow//false");
        assert_eq!(picked(" deny  not on main\r\n").unwrap(), "deny/not on main/false");
        assert_eq!(picked("project").unwrap(), "allow//true");
        for line in ["\n", "0", "3", "a", "y", "allowed"] {
            assert_eq!(picked(line), None, "{line}");
        }
    }
}
