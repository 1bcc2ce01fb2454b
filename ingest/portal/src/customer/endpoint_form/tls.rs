//! A client certificate, a private authority, and HTTP/2.

use hookhaul_shared::error::Result;
use hookhaul_shared::model::{EndpointConfig, EndpointType};
use maud::{Markup, html};

use super::destination::only_for;
use crate::fields::Fields;
use crate::view::form::Form;

const CERTIFICATE: &str = "tls.client_cert_pem";
const KEY: &str = "tls.client_key_pem";
const ROOTS: &str = "tls.ca_pem";

pub fn fill(values: Fields, endpoint: &EndpointConfig) -> Fields {
    let tls = endpoint.secrets.tls.clone().unwrap_or_default();
    values
        .with(CERTIFICATE, tls.client_cert_pem)
        .with(KEY, tls.client_key_pem)
        .with(ROOTS, tls.ca_pem)
        .with("http2", endpoint.spec.destination.http2.then_some("yes"))
}

pub fn apply(fields: &Fields, endpoint: &mut EndpointConfig) -> Result<()> {
    let tls = endpoint.secrets.tls.get_or_insert_default();
    fields.set(CERTIFICATE, &mut tls.client_cert_pem, Fields::optional)?;
    fields.set(KEY, &mut tls.client_key_pem, Fields::optional)?;
    fields.set(ROOTS, &mut tls.ca_pem, Fields::optional)?;
    fields.set("http2", &mut endpoint.spec.destination.http2, Fields::ticked)
}

pub fn controls(form: &Form) -> Markup {
    form.folded("TLS and HTTP/2", &[CERTIFICATE, KEY, ROOTS, "http2"], html! {
        (form.lines(CERTIFICATE, "Client certificate", "PEM, with any intermediate certificates."))
        (form.lines(KEY, "Client key", "PEM, with no passphrase. Leave the stars to keep it."))
        (form.lines(ROOTS, "Trusted authority", "PEM, trusted in place of the public ones. It may be the server's own self-signed certificate."))
        (form.group_problem("tls"))
        (only_for(&[EndpointType::Http], html! {
            (form.tick("http2", "Offer HTTP/2", "It is used if the receiver agrees."))
            (form.group_problem("http2"))
        }))
    })
}
