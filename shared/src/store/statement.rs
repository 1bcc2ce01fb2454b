//! SQL with the type of its rows. Every statement is known at link time, so all can be checked against a schema.

use std::marker::PhantomData;

use tokio_postgres::types::FromSqlOwned;
use tokio_postgres::{Column, Error, Row};

/// A statement whose rows are `R`. Only [`sql!`](crate::sql) makes one.
pub struct Statement<R> {
    pub(super) text: &'static str,
    row: PhantomData<fn() -> R>,
}

impl<R> Statement<R> {
    #[doc(hidden)]
    pub const fn new(text: &'static str) -> Self {
        Self { text, row: PhantomData }
    }
}

impl<R> Clone for Statement<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Statement<R> {}

/// `sql!(Row => "SELECT …")`, or `sql!("UPDATE …")` if no column is read. Further constants are joined on.
#[macro_export]
macro_rules! sql {
    ($row:ty => $($part:expr),+ $(,)?) => {{
        use $crate::store::statement::{FromRow, Registered, Statement};
        const SQL: &str = $crate::concatcp!($($part),+);
        $crate::inventory::submit!(Registered { text: SQL, file: file!(), line: line!(), misfits: <$row as FromRow>::misfits });
        Statement::<$row>::new(SQL)
    }};
    ($($part:expr),+ $(,)?) => {
        $crate::sql!($crate::store::NoColumns => $($part),+)
    };
}

pub struct Registered {
    pub text: &'static str,
    pub file: &'static str,
    pub line: u32,
    pub misfits: fn(&[Column]) -> Vec<String>,
}

inventory::collect!(Registered);

pub trait FromRow: Sized {
    fn read(row: &Row) -> Result<Self, Error>;

    /// Why a row with these columns could not be read.
    fn misfits(columns: &[Column]) -> Vec<String>;
}

pub struct NoColumns;

impl FromRow for NoColumns {
    fn read(_: &Row) -> Result<Self, Error> {
        Ok(Self)
    }

    fn misfits(_: &[Column]) -> Vec<String> {
        Vec::new()
    }
}

/// A row of one column is its value.
impl<T: FromSqlOwned> FromRow for T {
    fn read(row: &Row) -> Result<Self, Error> {
        row.try_get(0)
    }

    fn misfits(columns: &[Column]) -> Vec<String> {
        match columns {
            [only] => misfit::<T>(columns, only.name()).into_iter().collect(),
            _ => vec![format!("there are {} columns, and one is read", columns.len())],
        }
    }
}

#[doc(hidden)]
pub fn misfit<T: FromSqlOwned>(columns: &[Column], name: &str) -> Option<String> {
    match columns.iter().find(|column| column.name() == name).map(Column::type_) {
        None => Some(format!("there is no column `{name}`")),
        Some(kind) if T::accepts(kind) => None,
        Some(kind) => Some(format!("`{name}` is {kind}, and is read as {}", std::any::type_name::<T>())),
    }
}

/// Declares a struct that is read from the columns named as its fields. A last field after `..` is another
/// such struct, read from the same row.
#[macro_export]
macro_rules! row {
    ($(#[$meta:meta])* $visible:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field_visible:vis $field:ident: $kind:ty,)*
        $(..$rest_visible:vis $rest:ident: $rest_kind:ty,)?
    }) => {
        $(#[$meta])*
        $visible struct $name {
            $($(#[$field_meta])* $field_visible $field: $kind,)*
            $($rest_visible $rest: $rest_kind,)?
        }

        const _: () = {
            use $crate::driver;
            use $crate::store::statement::{FromRow, misfit};

            impl FromRow for $name {
                fn read(row: &driver::Row) -> std::result::Result<Self, driver::Error> {
                    Ok(Self { $($field: row.try_get(stringify!($field))?,)* $($rest: FromRow::read(row)?,)? })
                }

                fn misfits(columns: &[driver::Column]) -> Vec<String> {
                    let own = [$(misfit::<$kind>(columns, stringify!($field))),*].into_iter().flatten();
                    own$(.chain(<$rest_kind>::misfits(columns)))?.collect()
                }
            }
        };
    };
}
