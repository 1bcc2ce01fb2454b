//! Lists, which go on from an `iterator`, or back from one that starts with a dash.

use std::fmt::Display;
use std::str::FromStr;

use axum::Json;
use hookhaul_control::svix::Window;
use hookhaul_control::svix::messages::MessageFilter;
use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_range;
use serde::{Deserialize, Serialize};

/// Of the payloads in one page.
const MOST_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Ascending,
    Descending,
}

#[derive(Deserialize)]
pub struct Paging {
    limit: Option<i64>,
    iterator: Option<String>,
    order: Option<Order>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Page<T> {
    data: Vec<T>,
    iterator: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prev_iterator: Option<String>,
    done: bool,
}

/// What is asked of a list.
pub struct Leaf<Id> {
    pub window: Window<Id>,
    goes_back: bool,
}

impl Paging {
    pub fn leaf<Id: FromStr<Err: Display>>(&self, usual: Order) -> Result<Leaf<Id>> {
        self.leaf_in(self.order.unwrap_or(usual), false)
    }

    /// Newest first. With `after` alone it starts with the oldest past that, as Svix's does.
    pub fn leaf_of_history<Id: FromStr<Err: Display>>(&self, filter: &MessageFilter) -> Result<Leaf<Id>> {
        self.leaf_in(Order::Descending, filter.after.is_some() && filter.before.is_none())
    }

    fn leaf_in<Id: FromStr<Err: Display>>(&self, order: Order, starts_at_the_end: bool) -> Result<Leaf<Id>> {
        let limit = check_range("query.limit", self.limit.unwrap_or(50), 0..=250)?;
        let iterator = self.iterator.as_deref();
        let goes_back = iterator.map_or(starts_at_the_end, |iterator| iterator.starts_with('-'));
        let past = iterator.map(|iterator| iterator.strip_prefix('-').unwrap_or(iterator).parse());
        let past = past.transpose().map_err(|error| Error::invalid("query.iterator", error))?;
        Ok(Leaf { window: Window { past, ascending: (order == Order::Ascending) != goes_back, limit }, goes_back })
    }
}

impl<Id> Leaf<Id> {
    /// `rows` are what its window gave.
    pub fn page<T>(&self, mut rows: Vec<T>, id: impl Fn(&T) -> String) -> Page<T> {
        let done = rows.len() as i64 <= self.window.limit;
        rows.truncate(self.window.limit as usize);
        if self.goes_back {
            rows.reverse();
        }
        let (iterator, prev_iterator) = (rows.last().map(&id), rows.first().map(|first| format!("-{}", id(first))));
        Page { data: rows, iterator, prev_iterator, done }
    }

    /// For rows that each have a payload to be read. `show` also tells its size, and the page ends early if it is full.
    pub async fn page_of_payloads<T, U, Showing: Future<Output = Result<(U, usize)>>>(
        self,
        rows: Vec<T>,
        id: impl Fn(&T) -> String,
        show: impl Fn(T) -> Showing,
    ) -> Result<Json<Page<U>>> {
        let (found, mut shown, mut bytes) = (rows.len(), Vec::new(), 0);
        for row in rows.into_iter().take(self.window.limit as usize) {
            let (id, (row, size)) = (id(&row), show(row).await?);
            shown.push((id, row));
            bytes += size;
            if bytes >= MOST_BYTES {
                break;
            }
        }
        let done = shown.len() == found;
        Ok(Page { done, ..self.page(shown, |(id, _)| id.clone()) }.shown(|(_, row)| row))
    }
}

impl<T> Page<T> {
    pub fn shown<U>(self, show: impl FnMut(T) -> U) -> Json<Page<U>> {
        let Self { data, iterator, prev_iterator, done } = self;
        Json(Page { data: data.into_iter().map(show).collect(), iterator, prev_iterator, done })
    }
}
