//! What two or more of Hookhaul's roles need.

pub mod address_policy;
pub mod advice;
pub mod broker;
pub mod context;
pub mod credentials;
pub mod error;
pub mod input;
pub mod model;
pub mod retry;
pub mod scripts;
pub mod sealing;
pub mod settings;
pub mod signing;
pub mod store;
pub mod svix;
pub mod telemetry;
pub mod tls;
pub mod turns;

// For the macros, so that their users need not depend on these.
#[doc(hidden)]
pub use {bytes, const_format::concatcp, inventory, tokio_postgres as driver};

/// The release this was built from.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The settings of a property test: the same cases each time, unless `PROPTEST_CASES` or `PROPTEST_RNG_SEED` is set.
#[doc(hidden)]
#[macro_export]
macro_rules! seeded {
    () => {
        proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() }
    };
}
