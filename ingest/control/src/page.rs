//! Paging, the same for every list.

use hookhaul_shared::driver::{self, Column, Row};
use hookhaul_shared::model::EventId;
use hookhaul_shared::store::{Database, FromRow, Parameters, Statement};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use hookhaul_shared::error::{Error, Result};
use hookhaul_shared::input::check_range;

const LARGEST_PAGE: i64 = 500;
const LARGEST_OFFSET: i64 = 100_000;
pub const COUNT_UP_TO: i64 = 10_000;

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// More than 500 gives 500.
    #[param(minimum = 1, example = 50)]
    pub limit: Option<i64>,
    #[param(minimum = 0, maximum = 100_000)]
    pub offset: Option<i64>,
    /// The `next_cursor` of the page before. Unlike an offset, it is not thrown off by new items.
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Stops counting at 10,000.
    pub total: i64,
    pub has_more: bool,
    pub limit: i64,
    pub offset: i64,
    #[schema(required)]
    pub next_cursor: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// By the column `id`.
    NewestFirst,
    /// The same, for rows that come in the order of their column `event_id`.
    ByEvent,
    /// By the column `number`.
    ByNumber,
}

pub(crate) struct Listing<R> {
    pub page: Statement<Listed<R>>,
    pub count: Statement<i64>,
    pub order: Order,
    pub default_limit: i64,
}

/// `$matching` selects everything in the list, in any order, and has `$parameters` parameters. `$shown` selects
/// what is shown from `page`, which holds the matching rows of one page.
macro_rules! listing {
    ($row:ty, $parameters:literal, $matching:expr) => {
        listing!($row, $parameters, $matching, "TABLE page", NewestFirst)
    };
    ($row:ty, $parameters:literal, $matching:expr, $shown:expr, $order:ident) => {{
        use $crate::page::{COUNT_UP_TO, Listed, Listing, Order};
        const CURSOR: usize = $parameters + 1;
        const BY: [&str; 5] = Order::$order.sql();
        Listing {
            page: hookhaul_shared::sql!(Listed<$row> =>
                "WITH page AS MATERIALIZED (SELECT * FROM (", $matching, ") AS matching",
                " WHERE $", CURSOR, "::text IS NULL OR ", BY[0], BY[2], " $", CURSOR, "::", BY[1],
                " AND ", BY[4], BY[2], "= $", CURSOR, "::", BY[1], " ORDER BY ", BY[4], BY[3], ", ", BY[0], BY[3], " LIMIT $", CURSOR + 1, " OFFSET $", CURSOR + 2, ")",
                " SELECT *, replace(", BY[0], "::text, '-', '') AS cursor FROM (", $shown, ") AS shown ORDER BY ", BY[0], BY[3]),
            count: hookhaul_shared::sql!(i64 =>
                "SELECT count(*) FROM (SELECT FROM (", $matching, ") AS matching LIMIT ", COUNT_UP_TO, ") AS counted"),
            order: Order::$order,
            default_limit: 100,
        }
    }};
}
pub(crate) use listing;

pub(crate) struct Listed<R> {
    cursor: String,
    row: Result<R, driver::Error>,
}

impl<R: FromRow> FromRow for Listed<R> {
    fn read(row: &Row) -> Result<Self, driver::Error> {
        Ok(Self { cursor: row.try_get("cursor")?, row: R::read(row) })
    }

    fn misfits(columns: &[Column]) -> Vec<String> {
        R::misfits(columns)
    }
}

impl Paging {
    /// Whether these ids, newest first, are enough for this page and its total.
    pub(crate) fn is_filled_by(&self, ids: &[EventId]) -> bool {
        let cursor = self.cursor.as_deref().and_then(|cursor| Uuid::try_parse(cursor).ok()).map(EventId::from);
        let past_cursor = ids.len() - ids.partition_point(|id| cursor.is_some_and(|cursor| *id >= cursor));
        ids.len() as i64 >= COUNT_UP_TO
            && past_cursor as i64 - LARGEST_PAGE > self.offset.unwrap_or(0).min(LARGEST_OFFSET)
    }
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        let Self { data, total, has_more, limit, offset, next_cursor } = self;
        Page { data: data.into_iter().map(convert).collect(), total, has_more, limit, offset, next_cursor }
    }
}

impl Order {
    /// The column, its type, how later rows compare with the cursor, the direction, and the column that
    /// an index gives them in the order of.
    pub const fn sql(self) -> [&'static str; 5] {
        match self {
            Self::NewestFirst => ["id", "uuid", " <", " DESC", "id"],
            Self::ByEvent => ["id", "uuid", " <", " DESC", "event_id"],
            Self::ByNumber => ["number", "integer", " >", " ASC", "number"],
        }
    }

    /// The cursor in a form that PostgreSQL is sure to read.
    fn read(self, cursor: &str) -> Result<String> {
        let read = match self {
            Self::NewestFirst | Self::ByEvent => Uuid::try_parse(cursor).ok().map(|id| id.simple().to_string()),
            Self::ByNumber => cursor.parse::<i32>().ok().map(|number| number.to_string()),
        };
        read.ok_or_else(|| Error::invalid("cursor", "is not a `next_cursor` of this list"))
    }
}

impl<R: FromRow> Listing<R> {
    /// An item that cannot be read is logged and left out, so that it does not take the list with it.
    pub async fn page<T>(
        &self,
        database: &Database,
        parameters: Parameters<'_>,
        paging: &Paging,
        item: impl Fn(R) -> Result<T>,
    ) -> Result<Page<T>> {
        let limit =
            check_range("limit", paging.limit.unwrap_or(self.default_limit).min(LARGEST_PAGE), 1..=LARGEST_PAGE)?;
        let offset = check_range("offset", paging.offset.unwrap_or(0), 0..=LARGEST_OFFSET)?;
        let cursor = paging.cursor.as_deref().map(|cursor| self.order.read(cursor)).transpose()?;

        let search = database.search().await?;
        let mut rows = search.query(self.page, &[parameters, &[&cursor, &(limit + 1), &offset]].concat()).await?;
        let has_more = rows.len() as i64 > limit;
        rows.truncate(limit as usize);
        let is_whole_list = !has_more && offset == 0 && cursor.is_none();
        let total = if is_whole_list { rows.len() as i64 } else { search.query_one(self.count, parameters).await? };
        search.commit().await?;

        let next_cursor = rows.last().filter(|_| has_more).map(|row| row.cursor.clone());
        let items = rows.into_iter().filter_map(|Listed { cursor, row }| {
            let read = row.map_err(Error::internal).and_then(&item);
            read.inspect_err(|error| tracing::error!(id = cursor, error = error.cause, "left a row out of a list")).ok()
        });
        Ok(Page { data: items.collect(), total, has_more, limit, offset, next_cursor })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(hookhaul_shared::seeded!())]

        #[test]
        fn a_cursor_reads_back_as_itself_and_sorts_as_its_id(a: u128, b: u128) {
            let cursor = |id| Uuid::from_u128(id).simple().to_string();
            prop_assert_eq!(Order::NewestFirst.read(&cursor(a)).unwrap(), cursor(a));
            prop_assert_eq!(cursor(a).cmp(&cursor(b)), a.cmp(&b));
        }

        #[test]
        fn any_other_text_is_refused_by_name_or_made_plain(text in r"\PC{0,40}|[0-9a-f{}+-]{1,38}") {
            for order in [Order::NewestFirst, Order::ByNumber] {
                match order.read(&text) {
                    Ok(read) => prop_assert!(read.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_hexdigit())),
                    Err(error) => prop_assert_eq!(error.field.as_deref(), Some("cursor")),
                }
            }
        }
    }
}
