use crate::model::{AppId, DeliveryId, EndpointId};

crate::row! {
    /// A row of `work`, as it travels between statements.
    #[derive(Debug, Clone)]
    pub struct Delivery {
        pub id: DeliveryId,
        pub app_id: AppId,
        pub endpoint_id: EndpointId,
        pub event_name: String,
        pub payload_bytes: i32,
        /// Attempts so far, in all.
        pub attempt_number: i32,
        /// Attempts so far, since it was made or last requeued.
        pub attempts_spent: i32,
    }
}

/// Stands in `attempts_spent` of a delivery that is to have one attempt. It is past every allowance.
pub(super) const SINGLE_ATTEMPT: i32 = 1000;

impl Delivery {
    pub fn is_single_attempt(&self) -> bool {
        self.attempts_spent >= SINGLE_ATTEMPT
    }
}

/// Its columns.
pub(super) const DELIVERY: &str = "id, app_id, endpoint_id, event_name, payload_bytes, attempt_number, attempts_spent";
