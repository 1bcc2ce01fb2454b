use crate::keywords;

keywords! {
    /// Where a delivery stands.
    Status {
        Pending = "pending",
        Delivering = "delivering",
        Delivered = "delivered",
        Failed = "failed",
        Expired = "expired",
    }
}

keywords! {
    ReplayStatus {
        Queued = "queued",
        Running = "running",
        Completed = "completed",
        Cancelled = "cancelled",
    }
}

impl Status {
    pub const FINISHED: &[Self] = &[Self::Delivered, Self::Failed, Self::Expired];
    pub const GIVEN_UP: &[Self] = &[Self::Failed, Self::Expired];
}

/// How a delivery ended. A reason is a short phrase from a small set, which analytics count by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Delivered,
    Failed(String),
    Expired(String),
}

impl Ending {
    pub const CANCELLED: &str = "cancelled by the transformation";
    /// Reasons that come from no attempt, and so stand in for its error.
    pub const UNATTEMPTED: [&str; 5] =
        ["endpoint deleted", "event erased", "held too long", "payload damaged", Self::CANCELLED];

    pub fn endpoint_deleted() -> Self {
        Self::Failed(Self::UNATTEMPTED[0].into())
    }

    pub fn event_erased() -> Self {
        Self::Failed(Self::UNATTEMPTED[1].into())
    }

    pub fn held_too_long() -> Self {
        Self::Expired(Self::UNATTEMPTED[2].into())
    }

    pub fn payload_damaged() -> Self {
        Self::Failed(Self::UNATTEMPTED[3].into())
    }

    pub fn cancelled() -> Self {
        Self::Failed(Self::CANCELLED.into())
    }

    pub fn from_parts(status: Status, reason: Option<String>) -> Self {
        match (status, reason) {
            (_, None) => Self::Delivered,
            (Status::Expired, Some(reason)) => Self::Expired(reason),
            (_, Some(reason)) => Self::Failed(reason),
        }
    }

    pub fn status(&self) -> Status {
        match self {
            Self::Delivered => Status::Delivered,
            Self::Failed(_) => Status::Failed,
            Self::Expired(_) => Status::Expired,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Delivered => None,
            Self::Failed(reason) | Self::Expired(reason) => Some(reason),
        }
    }
}
