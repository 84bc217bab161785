//! The text from which a [`Key`](crate::Key) is hashed.
//!
//! Users keep hashes in `run.json` and `training.json`, so the text of a value must never change.
//! It looks like Rust, but its words are part of the stored format, and stay when a type or a field
//! is renamed. A new setting must add nothing to the text while it has its default.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Seed, Span};

/// A value that can be hashed. Different values of a type have different texts.
pub trait Encode {
    /// Appends the value's text.
    fn encode(&self, out: &mut String);

    fn encoded(&self) -> String {
        let mut out = String::new();
        self.encode(&mut out);
        out
    }
}

/// Appends `template`, with each `$` replaced by the next of `values`.
pub fn fill(out: &mut String, template: &str, values: &[&dyn Encode]) {
    let pieces: Vec<&str> = template.split('$').collect();
    assert_eq!(pieces.len(), values.len() + 1, "the values do not fit `{template}`");
    for (piece, value) in pieces.iter().zip(values) {
        out.push_str(piece);
        value.encode(out);
    }
    out.push_str(pieces[values.len()]);
}

/// An enum's value, encoded from the word that users write in TOML: `low_pass` gives `LowPass`.
pub struct Choice<T>(pub T);

impl<T: Serialize> Encode for Choice<T> {
    fn encode(&self, out: &mut String) {
        let name = toml::Value::try_from(&self.0).expect("a choice is a word");
        for word in name.as_str().expect("a choice is a word").split('_') {
            let (first, rest) = word.split_at(1);
            out.extend([&first.to_ascii_uppercase(), rest]);
        }
    }
}

/// The standard library quotes strings and prints floats exactly. A test pins its notation.
macro_rules! encode_literals {
    ($($type:ty),*) => {$(
        impl Encode for $type {
            fn encode(&self, out: &mut String) {
                write!(out, "{self:?}").expect("a string takes every write");
            }
        }
    )*};
}

encode_literals!((), bool, u8, u32, u64, usize, isize, f32, f64, str, String, Path, PathBuf);

macro_rules! encode_tuples {
    ($($template:literal: $($name:ident $index:tt)*;)*) => {$(
        impl<$($name: Encode),*> Encode for ($($name),*) {
            fn encode(&self, out: &mut String) {
                fill(out, $template, &[$(&self.$index),*]);
            }
        }
    )*};
}

encode_tuples! {
    "($, $)": A 0 B 1;
    "($, $, $)": A 0 B 1 C 2;
    "($, $, $, $)": A 0 B 1 C 2 D 3;
    "($, $, $, $, $)": A 0 B 1 C 2 D 3 E 4;
    "($, $, $, $, $, $)": A 0 B 1 C 2 D 3 E 4 F 5;
    "($, $, $, $, $, $, $)": A 0 B 1 C 2 D 3 E 4 F 5 G 6;
}

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self, out: &mut String) {
        (**self).encode(out);
    }
}

impl<T: Encode> Encode for Option<T> {
    fn encode(&self, out: &mut String) {
        match self {
            Some(value) => fill(out, "Some($)", &[value]),
            None => out.push_str("None"),
        }
    }
}

impl<T: Encode> Encode for [T] {
    fn encode(&self, out: &mut String) {
        out.push('[');
        for (index, item) in self.iter().enumerate() {
            out.push_str(if index > 0 { ", " } else { "" });
            item.encode(out);
        }
        out.push(']');
    }
}

impl<T: Encode, const N: usize> Encode for [T; N] {
    fn encode(&self, out: &mut String) {
        self[..].encode(out);
    }
}

impl<T: Encode> Encode for Vec<T> {
    fn encode(&self, out: &mut String) {
        self[..].encode(out);
    }
}

impl Encode for blake3::Hash {
    fn encode(&self, out: &mut String) {
        fill(out, "Hash($)", &[&self.to_hex().as_str()]);
    }
}

impl Encode for Seed {
    fn encode(&self, out: &mut String) {
        fill(out, "Seed($)", &[&self.0]);
    }
}

impl Encode for Span {
    fn encode(&self, out: &mut String) {
        fill(out, "Span { start: $, end: $ }", &[&self.start, &self.end]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_notation_of_literals_is_that_of_format_1() {
        let floats = [1.0, -0.0, 1e-4, 1e-5, 1e15, 1e16, f64::INFINITY];
        assert_eq!(floats.encoded(), "[1.0, -0.0, 0.0001, 1e-5, 1000000000000000.0, 1e16, inf]");
        assert_eq!(
            (0.97f32, -3isize, Some(()), None::<bool>).encoded(),
            "(0.97, -3, Some(()), None)"
        );
        let name = "\"Töpfer's\"\\\t鳥 e\u{301}\u{a0}$";
        assert_eq!((name, "").encoded(), r#"("\"Töpfer's\"\\\t鳥 e\u{301}\u{a0}$", "")"#);
    }
}
