/// Declares an enum that is the same word in JSON, in PostgreSQL and in a metric's label.
#[macro_export]
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[serde(rename_all = "snake_case")]
        $(#[$meta])*
        pub enum $name {
            $($(#[$variant_meta])* $variant,)+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.write_str(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(word: &str) -> std::result::Result<Self, String> {
                let found = Self::ALL.iter().find(|known| known.as_str() == word);
                found.copied().ok_or_else(|| format!("expected one of {}", [$($word),+].join(", ")))
            }
        }

        $crate::stored_as!($name, &str, |word| word.as_str(), |text| text.parse::<$name>()?);
    };
}

/// Lets PostgreSQL store a type as another that it already knows.
#[macro_export]
macro_rules! stored_as {
    ($name:ty, $stored:ty, |$value:ident| $write:expr, |$raw:ident| $read:expr) => {
        const _: () = {
            use $crate::bytes::BytesMut;
            use $crate::driver::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};
            type Failure = Box<dyn std::error::Error + Sync + Send>;

            impl ToSql for $name {
                fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> std::result::Result<IsNull, Failure> {
                    let $value = self;
                    $write.to_sql(kind, out)
                }

                fn accepts(kind: &Type) -> bool {
                    <$stored as ToSql>::accepts(kind)
                }

                to_sql_checked!();
            }

            impl FromSql<'_> for $name {
                fn from_sql(kind: &Type, bytes: &[u8]) -> std::result::Result<Self, Failure> {
                    let $raw = <$stored as FromSql>::from_sql(kind, bytes)?;
                    Ok($read)
                }

                fn accepts(kind: &Type) -> bool {
                    <$stored as FromSql>::accepts(kind)
                }
            }
        };
    };
}
