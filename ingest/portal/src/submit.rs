//! Finds all that is wrong with a form. An operation stops at its first error, and has the only copy of its rules. So
//! a refused form is rehearsed without the fields that are known to be at fault, until nothing more is.

use hookhaul_shared::error::{Error, Result};

use crate::fields::Fields;
use crate::view::form::Form;
use crate::visit::{AppVisit, Visit};

const MOST_ERRORS: usize = 16;

/// `act` reads the visit's fields and makes one change. Its errors name fields as the form does.
pub async fn submit<V: Submitter, T, Acting>(visit: &V, act: impl Fn(V) -> Acting) -> Result<T, Box<Form>>
where
    Acting: Future<Output = Result<T>>,
{
    let mut errors: Vec<Error> = match act(visit.clone()).await {
        Ok(done) => return Ok(done),
        Err(error) => vec![error],
    };
    let mut fields = visit.fields().clone();
    while errors.len() < MOST_ERRORS
        && let Some(at_fault) = errors.last().and_then(|error| error.field.as_deref())
    {
        fields.spare(at_fault);
        match act(visit.rehearsing(fields.clone())).await {
            Err(error) if error.field.as_deref().is_some_and(|field| !fields.is_spared(field)) => errors.push(error),
            _ => break,
        }
    }
    Err(Box::new(Form::refused_for(visit.fields(), errors)))
}

pub trait Submitter: Clone {
    fn fields(&self) -> &Fields;
    fn rehearsing(&self, fields: Fields) -> Self;
}

impl Submitter for Visit {
    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn rehearsing(&self, fields: Fields) -> Self {
        self.rehearsing(fields)
    }
}

impl Submitter for AppVisit {
    fn fields(&self) -> &Fields {
        &self.fields
    }

    fn rehearsing(&self, fields: Fields) -> Self {
        self.rehearsing(fields)
    }
}
