//! A signature in the form that an existing receiver expects.

use hookhaul_shared::error::Result;
use hookhaul_shared::signing::{CustomSignature, HmacAlgorithm, HmacEncoding};
use maud::{Markup, html};

use super::pairs;
use super::reading::or_default;
use crate::fields::Fields;
use crate::view::form::Form;

const SECRET: &str = "custom_signature.secret";
const ALGORITHM: &str = "custom_signature.algorithm";
const ENCODING: &str = "custom_signature.encoding";
const CONTENT: &str = "custom_signature.content";
const HEADERS: &str = "custom_signature.headers";

pub fn fill(values: Fields, signature: Option<&CustomSignature>) -> Fields {
    let signature = signature.cloned().unwrap_or_default();
    let values = values
        .with(SECRET, Some(signature.secret))
        .with(ALGORITHM, Some(signature.algorithm))
        .with(ENCODING, Some(signature.encoding))
        .with(CONTENT, Some(signature.content));
    pairs::fill(values, "signature", &signature.headers)
}

pub fn apply(fields: &Fields, stored: &mut Option<CustomSignature>) -> Result<()> {
    let mut signature = stored.take().unwrap_or_default();
    fields.set(SECRET, &mut signature.secret, or_default)?;
    fields.set(ALGORITHM, &mut signature.algorithm, or_default)?;
    fields.set(ENCODING, &mut signature.encoding, or_default)?;
    fields.set(CONTENT, &mut signature.content, |fields, name| {
        Ok(fields.optional(name)?.unwrap_or(CustomSignature::default().content))
    })?;
    pairs::set(fields, "signature", HEADERS, &mut signature.headers)?;
    *stored = Some(signature).filter(|it| !it.secret.is_empty() || !it.headers.is_empty());
    Ok(())
}

pub fn controls(form: &Form) -> Markup {
    let algorithms = [
        (HmacAlgorithm::Sha256, "HMAC-SHA256"),
        (HmacAlgorithm::Sha1, "HMAC-SHA1"),
        (HmacAlgorithm::Sha512, "HMAC-SHA512"),
    ];
    let encodings = [(HmacEncoding::Hex, "Hex"), (HmacEncoding::Base64, "Base64")];
    let columns = [
        ("signature_name", "Signature header name", "Stripe-Signature"),
        ("signature_value", "Signature header value", "t={timestamp},v1={signature}"),
    ];
    form.folded("Custom signature", &[SECRET, "custom_signature"], html! {
        p.hint { "For a receiver that was written for another sender. To remove it, clear its secret and its headers." }
        (form.secret(SECRET, "Signature secret", "Any text. Leave the stars to keep it."))
        .pairs { (form.choice(ALGORITHM, "Algorithm", "", algorithms)) (form.choice(ENCODING, "Encoding", "", encodings)) }
        (form.text(CONTENT, "What is signed", "It can use {body}, {id}, {timestamp} and {event_name}."))
        fieldset {
            legend { "Headers that carry it" }
            p.hint { "Their values can use {signature} too." }
            (form.rows(HEADERS, columns, "Another signature header"))
            (form.group_problem(HEADERS))
        }
    })
}
