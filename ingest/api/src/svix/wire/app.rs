use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::required;
use hookhaul_shared::model::{App, AppConfig, Metadata};
use serde_json::{Value, json};

use super::{body, checked_rate, checked_uid, either, not_null};

body!(AppIn { name: String, uid: String, metadata: Metadata, throttle_rate: i64, rate_limit: i64 });

impl AppIn {
    /// What is left out gets its default.
    pub fn replace(mut self, config: &mut AppConfig) -> Result<()> {
        required("name", self.name.as_ref())?;
        self.uid.get_or_insert(None);
        self.metadata.get_or_insert(None);
        self.throttle_rate.get_or_insert(None);
        self.apply(config)
    }

    pub fn apply(self, AppConfig { spec, .. }: &mut AppConfig) -> Result<()> {
        if let Some(name) = not_null("name", self.name)? {
            spec.name = name;
        }
        if let Some(uid) = self.uid {
            spec.uid = checked_uid("uid", uid, "app_")?;
        }
        if let Some(metadata) = self.metadata {
            spec.metadata = metadata.unwrap_or_default();
        }
        if let Some(rate) = either(self.throttle_rate, self.rate_limit) {
            spec.endpoint_defaults.requests_per_second = checked_rate(rate)?;
        }
        Ok(())
    }

    /// For an app that is made because the path finds none.
    pub fn check_is_named(&self, in_path: &str) -> Result<()> {
        match required("application.uid", self.uid.clone().flatten())? {
            uid if uid == in_path => Ok(()),
            _ => Err(Error::invalid("application.uid", format!("must be `{in_path}`, which the path names"))),
        }
    }
}

pub fn id_of(app: &App) -> String {
    app.spec.imported_id.clone().unwrap_or_else(|| app.id.for_svix())
}

pub fn shown(app: App) -> Value {
    let rate = app.spec.endpoint_defaults.requests_per_second;
    json!({
        "id": id_of(&app), "uid": app.shown_uid(), "name": app.spec.name, "metadata": app.spec.metadata,
        "throttleRate": rate, "rateLimit": rate, "createdAt": app.created_at, "updatedAt": app.updated_at,
    })
}
