//! The one way to change anything. It takes proof of a right, and cannot commit without an entry in the audit log.

use std::ops::Deref;

use hookhaul_shared::broker::Ticket;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::model::AppId;
use hookhaul_shared::sql;
use hookhaul_shared::store::Transaction;
use hookhaul_shared::store::audit::{self, Entry};

use crate::access::{Access, Caller, Permit};
use crate::service::Service;

pub trait Author: Sync {
    fn parts(&self) -> (&Service, &Caller, Option<AppId>);
}

impl<N> Author for Permit<N> {
    fn parts(&self) -> (&Service, &Caller, Option<AppId>) {
        (&self.service, &self.caller, None)
    }
}

impl<N> Author for Access<N> {
    fn parts(&self) -> (&Service, &Caller, Option<AppId>) {
        (&self.service, &self.caller, Some(self.id))
    }
}

/// A transaction, which rolls back unless it is committed.
pub struct Change<'a> {
    transaction: Transaction,
    author: &'a dyn Author,
    tickets: Vec<Ticket>,
}

pub async fn change(author: &impl Author) -> Result<Change<'_>> {
    let (service, _, app) = author.parts();
    let database = app.map_or_else(|| service.database.clone(), |app| service.database.for_app(app));
    Ok(Change { transaction: database.transaction().await?, author, tickets: Vec::new() })
}

impl Change<'_> {
    /// For work that the change makes or frees. They are sent once it has committed.
    pub fn wake(&mut self, tickets: impl IntoIterator<Item = Ticket>) {
        self.tickets.extend(tickets);
    }

    pub async fn commit(self, entry: Entry) -> Result<()> {
        let (service, caller, app) = self.author.parts();
        let entry = entry.in_app(app);
        if let Some(request) = caller.request {
            let mark = sql!("UPDATE requests SET committed = true, app_id = $3 WHERE key = $1 AND holder = $2");
            if self.execute(mark, &[&&request.key[..], &request.holder, &entry.app()]).await? == 0 {
                return Err(Error::conflict("the same request is being carried out by another call"));
            }
        }
        audit::record(&self.transaction, &caller.actor, &[entry]).await?;
        self.transaction.commit().await?;
        service.intake.tickets.send(self.tickets);
        Ok(())
    }
}

impl Deref for Change<'_> {
    type Target = Transaction;

    fn deref(&self) -> &Transaction {
        &self.transaction
    }
}
