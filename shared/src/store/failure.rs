//! Why a call to PostgreSQL failed, and whether trying again can help.

use tokio_postgres::error::SqlState;

use crate::error::Error;

pub type Result<T> = std::result::Result<T, StoreError>;

/// Raised, with an option's name, for what the release before would mishandle.
const NEEDS_FINISH: &str = "HH001";

#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("cannot reach PostgreSQL: {0}")]
    Unreachable(String),
    #[error("PostgreSQL did not answer in time")]
    TimedOut,
    /// Without the server's detail, which can quote a row.
    #[error("PostgreSQL refused a statement: {message}")]
    Refused { state: SqlState, message: String, constraint: Option<String> },
    #[error("a stored row cannot be read: {0}")]
    Unreadable(String),
}

impl StoreError {
    pub(super) fn no_row() -> Self {
        Self::Unreadable("it is not there".to_owned())
    }

    pub fn violates(&self, name: &str) -> bool {
        matches!(self, Self::Refused { constraint: Some(constraint), .. } if constraint == name)
    }

    pub fn is_duplicate(&self) -> bool {
        matches!(self, Self::Refused { state: SqlState::UNIQUE_VIOLATION, .. })
    }

    /// Whether an error, however it was wrapped, came of the server being away.
    pub fn is_outage(error: &anyhow::Error) -> bool {
        let shutting_down = |state: &SqlState| state.code().starts_with("57");
        error.chain().any(|cause| match (cause.downcast_ref::<Self>(), cause.downcast_ref::<tokio_postgres::Error>()) {
            (Some(Self::Refused { state, .. }), _) => shutting_down(state),
            (Some(Self::Unreadable(_)), _) => false,
            (Some(_), _) => true,
            (_, Some(error)) => error.code().is_none_or(shutting_down),
            _ => false,
        })
    }

    /// Whether the statement or its data is at fault, so that trying again cannot help.
    pub fn is_permanent(&self) -> bool {
        match self {
            Self::Refused { state, .. } => ["22", "23", "42", "54"].iter().any(|class| state.code().starts_with(class)),
            Self::Unreadable(_) => true,
            Self::Unreachable(_) | Self::TimedOut => false,
        }
    }
}

pub(super) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        match error.as_db_error() {
            Some(refusal) => Self::Refused {
                state: refusal.code().clone(),
                message: refusal.message().to_owned(),
                constraint: refusal.constraint().map(str::to_owned),
            },
            None => Self::Unreachable(with_causes(&error)),
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let problem = match &error {
            StoreError::Refused { state, message, .. } if state.code() == NEEDS_FINISH => {
                return Self::needs_finish(message);
            }
            StoreError::Refused { state: SqlState::DISK_FULL, .. } => "the database's disk is full; try again",
            StoreError::Unreadable(_) => return Self { problem: error.to_string(), ..Self::internal(&error) },
            _ if error.is_permanent() => return Self::internal(error),
            _ => "the database is unavailable or too slow; try again",
        };
        Self { cause: Some(error.to_string()), ..Self::unavailable(problem) }
    }
}
