//! The quick way to read the commonest numbers.

/// A short number in bare digits that can be read in only one way. Most are, and this is quick.
#[derive(Clone, Copy)]
pub(crate) struct Plain {
    pub value: f64,
    pub places: usize,
}

impl Plain {
    pub fn read(field: &str) -> Option<Self> {
        let unsigned = field.strip_prefix('-').unwrap_or(field).as_bytes();
        if unsigned.is_empty() || unsigned.len() > f64::DIGITS as usize {
            return None;
        }
        let mut digits = 0_i64;
        let mut whole_length = unsigned.len();
        for (at, &byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
                b'.' if whole_length == unsigned.len() && at > 0 && at + 1 < unsigned.len() => {
                    whole_length = at
                }
                _ => return None,
            }
        }
        let places = unsigned.len().saturating_sub(whole_length + 1);
        let starts_with_zero = unsigned[0] == b'0';
        let may_group = places == 3 && whole_length <= 3 && !starts_with_zero;
        if may_group || (starts_with_zero && whole_length > 1) {
            return None;
        }
        let size = digits as f64 / 10_i64.pow(places as u32) as f64;
        Some(Self {
            value: if field.starts_with('-') { -size } else { size },
            places,
        })
    }
}
