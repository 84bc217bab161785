//! Flattens a struct into named cells, which the `csv` crate's own serializer cannot do for nested
//! structs.

use std::io;

use serde::ser::{Error as _, Impossible, SerializeStruct};
use serde::{Serialize, Serializer};

use crate::csv_writer::Value;

/// Holds either a failure of `visit` or a message of serde's.
type Error = csv::Error;
type Outcome<T = ()> = Result<T, Error>;

/// Calls `visit` with the name and the value of each field that is not a struct, in order.
pub(super) fn for_each_field(
    row: &impl Serialize,
    visit: impl FnMut(&'static str, Value<'_>) -> io::Result<()>,
) -> io::Result<()> {
    Ok(row.serialize(&mut Flattener { name: "", visit })?)
}

struct Flattener<F> {
    /// The field that is being serialized.
    name: &'static str,
    visit: F,
}

/// Defines the methods for types that fill one cell.
macro_rules! cell {
    ($($method:ident($($argument:tt: $type:ty),*) => $value:expr;)+) => {$(
        fn $method(self, $($argument: $type),*) -> Outcome {
            Ok((self.visit)(self.name, $value)?)
        }
    )+};
}

/// Defines the methods for types that no table holds.
macro_rules! refuse {
    ($($method:ident $(<$generic:ident>)? ($($type:ty),*) $(-> $output:ident)?;)+) => {$(
        fn $method $(<$generic: Serialize + ?Sized>)? (self, $(_: $type),*) -> Outcome $(<Self::$output>)? {
            Err(Error::custom(format!("a cell cannot hold the type of `{}`", self.name)))
        }
    )+};
}

impl<F: FnMut(&'static str, Value<'_>) -> io::Result<()>> Serializer for &mut Flattener<F> {
    type Ok = ();
    type Error = Error;
    type SerializeStruct = Self;
    type SerializeSeq = Impossible<(), Error>;
    type SerializeTuple = Impossible<(), Error>;
    type SerializeTupleStruct = Impossible<(), Error>;
    type SerializeTupleVariant = Impossible<(), Error>;
    type SerializeMap = Impossible<(), Error>;
    type SerializeStructVariant = Impossible<(), Error>;

    fn serialize_struct(self, _: &'static str, _: usize) -> Outcome<Self> {
        Ok(self)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Outcome {
        value.serialize(self)
    }

    cell! {
        serialize_none() => Value::Empty;
        serialize_str(text: &str) => Value::Text(text);
        serialize_unit_variant(_: &'static str, _: u32, name: &'static str) => Value::Text(name);
        serialize_bool(flag: bool) => Value::Flag(flag);
        serialize_f32(score: f32) => Value::Score(score);
        serialize_f64(number: f64) => Value::Number(number);
        serialize_u32(count: u32) => Value::Count(count.into());
        serialize_u64(count: u64) => Value::Count(count);
    }

    refuse! {
        serialize_i8(i8); serialize_i16(i16); serialize_i32(i32); serialize_i64(i64);
        serialize_u8(u8); serialize_u16(u16); serialize_char(char); serialize_bytes(&[u8]);
        serialize_unit(); serialize_unit_struct(&'static str);
        serialize_newtype_struct<T>(&'static str, &T);
        serialize_newtype_variant<T>(&'static str, u32, &'static str, &T);
        serialize_seq(Option<usize>) -> SerializeSeq;
        serialize_map(Option<usize>) -> SerializeMap;
        serialize_tuple(usize) -> SerializeTuple;
        serialize_tuple_struct(&'static str, usize) -> SerializeTupleStruct;
        serialize_tuple_variant(&'static str, u32, &'static str, usize) -> SerializeTupleVariant;
        serialize_struct_variant(&'static str, u32, &'static str, usize) -> SerializeStructVariant;
    }
}

impl<F: FnMut(&'static str, Value<'_>) -> io::Result<()>> SerializeStruct for &mut Flattener<F> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Outcome {
        self.name = name;
        value.serialize(&mut **self)
    }

    fn end(self) -> Outcome {
        Ok(())
    }
}
