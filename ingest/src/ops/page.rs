//! Paging, the same for every list.

use hookhaul_shared::store::{Database, Parameters, Row};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::input::check_range;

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
pub enum Order {
    /// By the column `id`.
    NewestFirst,
    /// By the column `number`.
    ByNumber,
}

pub struct Listing<'a> {
    /// Selects everything in the list, in any order.
    pub matching: &'a str,
    pub parameters: Parameters<'a>,
    /// Selects what is shown from `page`, which holds the matching rows of one page.
    pub shown: &'a str,
    pub order: Order,
    pub default_limit: i64,
}

impl Order {
    /// The column, its type, how later rows compare with the cursor, and the direction.
    fn sql(self) -> [&'static str; 4] {
        match self {
            Self::NewestFirst => ["id", "uuid", "<", "DESC"],
            Self::ByNumber => ["number", "integer", ">", "ASC"],
        }
    }

    fn cursor_of(self, row: &Row) -> String {
        match self {
            Self::NewestFirst => row.get::<_, Uuid>("id").simple().to_string(),
            Self::ByNumber => row.get::<_, i32>("number").to_string(),
        }
    }

    /// The cursor in a form that PostgreSQL is sure to read.
    fn read(self, cursor: &str) -> Result<String> {
        let read = match self {
            Self::NewestFirst => Uuid::try_parse(cursor).ok().map(|id| id.simple().to_string()),
            Self::ByNumber => cursor.parse::<i32>().ok().map(|number| number.to_string()),
        };
        read.ok_or_else(|| Error::invalid("cursor", "is not a `next_cursor` of this list"))
    }
}

impl<'a> Listing<'a> {
    pub fn new(matching: &'a str, parameters: Parameters<'a>) -> Self {
        Self { matching, parameters, shown: "SELECT * FROM page", order: Order::NewestFirst, default_limit: 100 }
    }

    pub async fn page<T>(
        &self,
        database: &Database,
        paging: &Paging,
        item: impl Fn(&Row) -> Result<T>,
    ) -> Result<Page<T>> {
        let limit =
            check_range("limit", paging.limit.unwrap_or(self.default_limit).min(LARGEST_PAGE), 1..=LARGEST_PAGE)?;
        let offset = check_range("offset", paging.offset.unwrap_or(0), 0..=LARGEST_OFFSET)?;
        let cursor = paging.cursor.as_deref().map(|cursor| self.order.read(cursor)).transpose()?;

        let (Self { matching, shown, .. }, [key, kind, later, direction]) = (self, self.order.sql());
        let [at_cursor, at_limit, at_offset] = [1, 2, 3].map(|extra| self.parameters.len() + extra);
        let page = format!(
            "WITH page AS MATERIALIZED (
                 SELECT * FROM ({matching}) AS matching WHERE ${at_cursor}::text IS NULL OR {key} {later} ${at_cursor}::{kind}
                 ORDER BY {key} {direction} LIMIT ${at_limit} OFFSET ${at_offset})
             {shown} ORDER BY page.{key} {direction}"
        );
        let count =
            format!("SELECT count(*) FROM (SELECT FROM ({matching}) AS matching LIMIT {COUNT_UP_TO}) AS counted");

        let search = database.search().await?;
        let mut rows = search.query(&page, &[self.parameters, &[&cursor, &(limit + 1), &offset]].concat()).await?;
        let has_more = rows.len() as i64 > limit;
        rows.truncate(limit as usize);
        let is_whole_list = !has_more && offset == 0 && cursor.is_none();
        let total =
            if is_whole_list { rows.len() as i64 } else { search.query_one(&count, self.parameters).await?.get(0) };
        search.commit().await?;

        let next_cursor = rows.last().filter(|_| has_more).map(|row| self.order.cursor_of(row));
        Ok(Page { data: rows.iter().map(item).collect::<Result<_>>()?, total, has_more, limit, offset, next_cursor })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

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
