//! How a command ends, in a form that a script can act on.

use std::fmt::Display;
use std::process::ExitCode;

use crate::terminal::{self, OutputClosed};

pub const HELP: &str = "\
Exit codes:
  0    done
  1    any other failure
  2    bad arguments or input
  3    the key is missing, wrong, or may not do this
  4    no such app, endpoint or delivery
  5    a conflict, such as an inactive app or an attempt under way
  6    the server cannot be reached, or is unavailable
  7    the command ran, but something was not delivered
       or, in an import, not carried over
  130  interrupted";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Failed = 1,
    BadInput = 2,
    NotAllowed = 3,
    NotFound = 4,
    Conflict = 5,
    Unavailable = 6,
    Undelivered = 7,
    Interrupted = 130,
}

/// An error with an exit code of its own, which it keeps under any context.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Failure {
    exit: Exit,
    message: String,
}

impl Exit {
    pub fn because(self, message: impl Display) -> anyhow::Error {
        Failure { exit: self, message: terminal::printable(&format!("{message:#}")) }.into()
    }

    pub fn of(error: &anyhow::Error) -> Self {
        error.downcast_ref::<Failure>().map_or(Self::Failed, |failure| failure.exit)
    }
}

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Err(error) if !error.is::<OutputClosed>() => {
            terminal::note(format!("error: {error:#}"));
            ExitCode::from(Exit::of(&error) as u8)
        }
        _ => ExitCode::SUCCESS,
    }
}
