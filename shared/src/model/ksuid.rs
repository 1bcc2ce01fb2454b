//! Ids as Svix writes them: 160 bits in Base62, of which the first 42 tell the time.
//!
//! One of ours fits in the first 98 bits, so it can be shown in that form and read back with nothing stored. One that
//! Svix made is read by the same rule, which gives what is imported an id of ours that its old one still leads to.

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const LENGTH: usize = 27;
const FIRST_SECOND: u128 = 1_400_000_000;
const COUNTER_MASK: u128 = (1 << 56) - 1;
const REST_BITS: u32 = 62;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Ksuid {
    /// One of ours, less its last 24 bits.
    pub id: u128,
    /// The bits that are left over.
    pub rest: u64,
}

impl Ksuid {
    pub fn read(text: &str) -> Option<Self> {
        if text.len() != LENGTH {
            return None;
        }
        let mut words = [0u32; 5];
        for character in text.bytes() {
            let mut carry = DIGITS.iter().position(|digit| *digit == character)? as u64;
            for word in words.iter_mut().rev() {
                carry += u64::from(*word) * 62;
                (*word, carry) = (carry as u32, carry >> 32);
            }
        }
        let payload = words[1..].iter().fold(0, |payload, word| payload << 32 | u128::from(*word));
        let millisecond = (u128::from(words[0]) + FIRST_SECOND) * 1000 + (payload >> 118);
        let id = millisecond << 80 | (payload >> REST_BITS & COUNTER_MASK) << 24;
        Some(Self { id, rest: payload as u64 & ((1 << REST_BITS) - 1) })
    }

    pub fn written(self, prefix: &str) -> String {
        let millisecond = self.id >> 80;
        let seconds = (millisecond / 1000).saturating_sub(FIRST_SECOND) as u32;
        let payload = (millisecond % 1000) << 118 | (self.id >> 24 & COUNTER_MASK) << REST_BITS | u128::from(self.rest);
        let mut words =
            [seconds, (payload >> 96) as u32, (payload >> 64) as u32, (payload >> 32) as u32, payload as u32];
        let mut digits = [0; LENGTH];
        for digit in digits.iter_mut().rev() {
            let mut remainder = 0;
            for word in &mut words {
                remainder = remainder << 32 | u64::from(*word);
                (*word, remainder) = ((remainder / 62) as u32, remainder % 62);
            }
            *digit = DIGITS[remainder as usize];
        }
        prefix.chars().chain(digits.map(char::from)).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The example in the description of the format.
    #[test]
    fn another_makers_id_tells_its_time() {
        let ksuid = Ksuid::read("0ujtsYcgvSTl8PAuAdqWYSMnLOv").unwrap();
        assert_eq!((ksuid.id >> 80) / 1000, 1_507_608_047);
        assert_eq!(ksuid.written(""), "0ujtsYcgvSTl8PAuAdqWYSMnLOv");
    }

    fn ours() -> impl Strategy<Value = Ksuid> {
        (1_400_000_000_000..4_000_000_000_000u128, 0..=COUNTER_MASK, 0..1u64 << REST_BITS)
            .prop_map(|(millisecond, counter, rest)| Ksuid { id: millisecond << 80 | counter << 24, rest })
    }

    proptest! {
        #![proptest_config(crate::seeded!())]

        #[test]
        fn ours_read_back_and_sort_as_text(a in ours(), b in ours()) {
            prop_assert_eq!(Ksuid::read(&a.written("")), Some(a));
            prop_assert_eq!(a.written("").cmp(&b.written("")), (a.id, a.rest).cmp(&(b.id, b.rest)));
        }
    }
}
