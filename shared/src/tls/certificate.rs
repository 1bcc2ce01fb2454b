//! The fields of an X.509 certificate that rustls keeps to itself. This also reads version 1, which rustls
//! refuses and `openssl x509 -req` still writes. Nothing here checks a signature.

use chrono::{DateTime, NaiveDateTime, Utc};

const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;
const UTC_TIME: u8 = 0x17;
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 0x1d, 17];

pub struct Certificate<'a> {
    pub not_before: DateTime<Utc>,
    pub not_after: DateTime<Utc>,
    /// The subject's common name, where no list of alternative names overrules it.
    pub only_name: Option<&'a str>,
    /// The whole `SubjectPublicKeyInfo`. The next two are its parts.
    pub key_info: &'a [u8],
    pub key_algorithm: &'a [u8],
    pub key: &'a [u8],
}

impl<'a> Certificate<'a> {
    pub fn parse(der: &'a [u8]) -> Option<Self> {
        let signed = Element::split_off(der)?.0.children().next()?;
        let mut fields = signed.children().skip_while(|field| field.tag == VERSION);
        // Past the serial number, the signature's algorithm and the issuer.
        let (validity, subject, key_info) = (fields.nth(3)?, fields.next()?, fields.next()?);
        let extensions = fields.filter(|field| field.tag == EXTENSIONS).flat_map(Element::children);
        let lists_names = value_of(ALTERNATIVE_NAMES, extensions).is_some();
        let common_name = value_of(COMMON_NAME, subject.children()).filter(|_| !lists_names);
        let (mut dates, mut key) = (validity.children(), key_info.children());
        Some(Self {
            not_before: dates.next()?.time()?,
            not_after: dates.next()?.time()?,
            only_name: common_name.and_then(|name| str::from_utf8(name.content).ok()),
            key_info: key_info.whole,
            key_algorithm: key.next()?.content,
            key: key.next()?.content.strip_prefix(&[0])?,
        })
    }
}

/// Names and extensions are both lists of entries that begin with an object identifier.
fn value_of<'a>(identifier: &[u8], lists: impl Iterator<Item = Element<'a>>) -> Option<Element<'a>> {
    let has_identifier = |entry: &Element| entry.children().next().is_some_and(|first| first.content == identifier);
    lists.flat_map(Element::children).find(has_identifier)?.children().last()
}

/// One tag, length and value of DER.
#[derive(Clone, Copy)]
struct Element<'a> {
    tag: u8,
    content: &'a [u8],
    whole: &'a [u8],
}

impl<'a> Element<'a> {
    fn split_off(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (&[tag, first], rest) = bytes.split_first_chunk()?;
        let (length, rest) = match first {
            0..=0x7f => (first.into(), rest),
            0x81..=0x83 => {
                let (digits, rest) = rest.split_at_checked(usize::from(first - 0x80))?;
                (digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)), rest)
            }
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        Some((Self { tag, content, whole: &bytes[..bytes.len() - rest.len()] }, rest))
    }

    fn children(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::split_off(self.content), |(_, rest)| Self::split_off(rest)).map(|(child, _)| child)
    }

    fn time(self) -> Option<DateTime<Utc>> {
        let text = str::from_utf8(self.content).ok()?;
        let century = match self.tag {
            UTC_TIME if text < "50" => "20",
            UTC_TIME => "19",
            _ => "",
        };
        Some(NaiveDateTime::parse_from_str(&format!("{century}{text}"), "%Y%m%d%H%M%SZ").ok()?.and_utc())
    }
}
