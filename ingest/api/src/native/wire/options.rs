/// Declares the body that sets an object's options, and the answer that shows them, from one line for each option:
/// its name and type here, and its place in the model. In a body, what is left out stays and `null` gives the default.
/// The answer's other fields are read-only, but for those listed as `settable`.
macro_rules! options {
    (
        of $model:ty, settable: [$($settable:ident),*];
        $(#[$input_meta:meta])* $input:ident { $($input_fields:tt)* }
        $(#[$view_meta:meta])* $view:ident { $($(#[$own_meta:meta])* $own:ident: $own_kind:ty,)* }
        $($(#[doc = $doc:literal])* $name:ident: $kind:ty = $($place:ident).+,)+
    ) => {
        #[derive(Clone, serde::Deserialize, utoipa::ToSchema)]
        #[serde(deny_unknown_fields)]
        $(#[$input_meta])*
        pub struct $input {
            $($input_fields)*
            $(
                $(#[doc = $doc])*
                #[serde(default, deserialize_with = "hookhaul_shared::input::present")]
                $name: Option<Option<$kind>>,
            )+
        }

        #[derive(serde::Serialize, utoipa::ToSchema)]
        $(#[$view_meta])*
        pub struct $view {
            $($(#[$own_meta])* $own: $own_kind,)*
            $($(#[doc = $doc])* $name: $kind,)+
        }

        impl $input {
            fn set_options(&mut self, model: &mut $model, defaults: &$model) {
                $(if let Some(given) = self.$name.take() {
                    model.$($place).+ = given.map_or_else(|| defaults.$($place).+.clone(), hookhaul_shared::model::Written::read);
                })+
            }

            /// For a body that replaces: what it leaves out does not stay.
            fn reset_options(model: &mut $model, defaults: &$model) {
                $(model.$($place).+.clone_from(&defaults.$($place).+);)+
            }
        }

        impl crate::extract::ReadsBack for $input {
            fn is_read_only(field: &str) -> bool {
                [$(stringify!($own)),*].contains(&field) && ![$(stringify!($settable)),*].contains(&field)
            }
        }

        /// What is shown beside the options.
        struct Facts {
            $($own: $own_kind,)*
        }

        impl $view {
            fn with_options(model: &$model, facts: Facts) -> Self {
                Self { $($own: facts.$own,)* $($name: hookhaul_shared::model::Written::write(&model.$($place).+),)+ }
            }
        }
    };
}
pub(super) use options;
