//! Payloads and answers as format 2 stores them: packed with zstd where that pays, and otherwise as they are.
//! The first bytes tell which: what starts with zstd's magic number is always packed.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt::Display;

use zstd::bulk::{Compressor, Decompressor};

use super::failure::{Result, StoreError};
use crate::model::SentRequest;

const MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";
const LEVEL: i32 = 1;
const WORTH_TRYING: usize = 160;
/// Above any payload, so that a damaged frame cannot ask for all the memory there is.
const LARGEST: usize = 16 << 20;

/// What answers have in common, and so need not store. It is part of format 2: never change a byte of it.
const USUAL_ANSWER: &str = concat!(
    "<html>\r\n<head><title>502 Bad Gateway</title></head>\r\n<body>\r\n<center><h1>503 Service Unavailable</h1></center>",
    "{\"error\":\"Internal Server Error\",\"message\":\"Not Found\"}{\"status\":\"ok\",\"success\":true,\"received\":true}",
    "x-amzn-requestid: x-amzn-trace-id: Root=1-x-amz-apigw-id: x-amz-cf-pop: x-amz-cf-id: x-cache: Miss from cloudfront\n",
    "x-cloud-trace-context: server: Google Frontend\nx-vercel-id: x-vercel-cache: MISS\nx-envoy-upstream-service-time: ",
    "set-cookie: ; Path=/; Expires=; HttpOnly; Secure; SameSite=Lax\nvia: 1.1 x-runtime: 0.0x-correlation-id: ",
    "x-ratelimit-limit: x-ratelimit-remaining: x-ratelimit-reset: retry-after: pragma: no-cache\nexpires: ",
    "x-download-options: noopen\nx-dns-prefetch-control: off\nx-permitted-cross-domain-policies: none\n",
    "cross-origin-opener-policy: same-origin\ncross-origin-resource-policy: same-origin\n",
    "content-security-policy: default-src 'self'; frame-ancestors 'none'\nx-xss-protection: 1; mode=block\n",
    "access-control-allow-credentials: true\naccess-control-allow-origin: *\nx-powered-by: Express\netag: W/\"",
    "referrer-policy: strict-origin-when-cross-origin\nx-frame-options: SAMEORIGIN\nx-frame-options: DENY\n",
    "cache-control: max-age=0, private, must-revalidate\ncache-control: no-cache, no-store\nvary: Origin, Accept-Encoding\n",
    "alt-svc: h3=\":443\"; ma=86400\ncf-cache-status: DYNAMIC\nserver: cloudflare\ncf-ray: server: nginx\n",
    "strict-transport-security: max-age=31536000; includeSubDomains; preload\nx-content-type-options: nosniff\n",
    "transfer-encoding: chunked\ncontent-type: text/plain; charset=utf-8\ncontent-type: text/html; charset=utf-8\n",
    "x-request-id: connection: keep-alive\nkeep-alive: timeout=5\ncontent-type: application/json; charset=utf-8\n",
    "content-length: date: Mon, Tue, Wed, Thu, Fri, Sat, Sun, 01 Jan 2027 00:00:00 GMT\n",
);

struct Codec {
    packer: Compressor<'static>,
    unpacker: Decompressor<'static>,
}

thread_local! {
    static PAYLOADS: RefCell<Codec> = Codec::new("");
    static ANSWERS: RefCell<Codec> = Codec::new(USUAL_ANSWER);
}

impl Codec {
    fn new(dictionary: &str) -> RefCell<Self> {
        const VALID: &str = "any text is a dictionary";
        RefCell::new(Self {
            packer: Compressor::with_dictionary(LEVEL, dictionary.as_bytes()).expect(VALID),
            unpacker: Decompressor::with_dictionary(dictionary.as_bytes()).expect(VALID),
        })
    }

    fn pack(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        if text.starts_with(MAGIC) {
            return self.packer.compress(text).ok();
        }
        let packed = (text.len() >= WORTH_TRYING).then(|| self.packer.compress(text).ok()).flatten();
        packed.filter(|packed| packed.len() < text.len() - text.len() / 16)
    }

    fn unpack(&mut self, stored: Vec<u8>, owner: impl Display) -> Result<Vec<u8>> {
        if !stored.starts_with(MAGIC) {
            return Ok(stored);
        }
        let size = zstd::zstd_safe::get_frame_content_size(&stored).ok().flatten().unwrap_or_default();
        let unpacked = self.unpacker.decompress(&stored, LARGEST.min(size as usize));
        unpacked.map_err(|error| StoreError::Unreadable(format!("{owner} is damaged: {error}")))
    }
}

pub(super) fn pack_payload(payload: &[u8]) -> Cow<'_, [u8]> {
    PAYLOADS.with_borrow_mut(|codec| codec.pack(payload)).map_or(payload.into(), Cow::Owned)
}

pub fn unpack_payload(stored: Vec<u8>, event: impl Display) -> Result<Vec<u8>> {
    PAYLOADS.with_borrow_mut(|codec| codec.unpack(stored, format_args!("the payload of {event}")))
}

/// What is kept of an attempt in one column.
#[derive(Debug, Default, PartialEq)]
pub struct Exchange {
    pub headers: Option<String>,
    pub body: Option<String>,
    pub request: Option<SentRequest>,
}

/// Headers, body and any request, with a NUL between them, which none holds.
pub(super) fn pack_answer(headers: &str, body: &str, request: Option<&SentRequest>) -> Vec<u8> {
    let request = request.map(|request| format!("\0{}", serde_json::json!(request))).unwrap_or_default();
    let text = [headers, "\0", body, &request].concat().into_bytes();
    ANSWERS.with_borrow_mut(|codec| codec.pack(&text)).unwrap_or(text)
}

pub fn unpack_answer(stored: Vec<u8>, delivery: impl Display) -> Result<Exchange> {
    let text = ANSWERS.with_borrow_mut(|codec| codec.unpack(stored, format_args!("an answer to {delivery}")))?;
    let text = String::from_utf8_lossy(&text);
    let mut parts = text.split('\0').map(str::to_owned);
    let (headers, body) = (parts.next(), parts.next());
    let request = parts.next().and_then(|request| serde_json::from_str(&request).ok());
    if request.is_some() && text.starts_with("\0\0") {
        return Ok(Exchange { request, ..Exchange::default() });
    }
    Ok(Exchange { headers, body, request })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use sha2::{Digest, Sha256};

    use super::*;

    #[test]
    fn the_dictionary_is_the_one_that_stored_answers_need() {
        assert_eq!(hex::encode(&Sha256::digest(USUAL_ANSWER)[..8]), "5919b7c5baef94f8");
    }

    #[test]
    fn a_body_that_is_itself_a_frame_comes_back_as_it_was() {
        let body = pack_payload("a payload ".repeat(100).as_bytes()).into_owned();
        assert_eq!(unpack_payload(pack_payload(&body).into_owned(), "it").unwrap(), body);
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn text_comes_back_whole_and_never_grows(piece in r"\PC{0,60}", times in 0..40usize) {
            let text = piece.repeat(times);
            let stored = pack_payload(text.as_bytes()).into_owned();
            prop_assert!(stored.len() <= text.len());
            prop_assert_eq!(unpack_payload(stored, "it").unwrap(), text.as_bytes());
            let request = (times % 2 == 1 && !piece.is_empty())
                .then(|| SentRequest { method: "PUT".into(), headers: [].into(), body: format!("\0{text}") });
            let unpacked = unpack_answer(pack_answer(&piece, &text, request.as_ref()), "it").unwrap();
            prop_assert_eq!(unpacked, Exchange { headers: Some(piece), body: Some(text), request });
        }

        #[test]
        fn a_frame_that_is_cut_short_is_an_error_that_names_its_owner(keep in 4..20usize) {
            let stored = pack_payload("a payload ".repeat(100).as_bytes())[..keep].to_vec();
            prop_assert!(unpack_payload(stored, "evt_1").unwrap_err().to_string().contains("evt_1"));
        }
    }
}
