//! Paging from a row in either direction.

/// A list gives one row more than `limit` if there is one, in the direction of travel.
#[derive(Debug, Clone, Copy)]
pub struct Window<Id> {
    /// The row that it starts after.
    pub past: Option<Id>,
    pub ascending: bool,
    pub limit: i64,
}

/// Ends a statement whose `$2`, `$3` and `$4` are a window's fields. A search is planned for its parameters, so this
/// comes down to a plain range and order.
pub(crate) const BY_ID: &str = "
    AND ($2::uuid IS NULL OR CASE WHEN $3 THEN id > $2 ELSE id < $2 END)
    ORDER BY CASE WHEN $3 THEN id END, CASE WHEN NOT $3 THEN id END DESC LIMIT $4::bigint + 1";
