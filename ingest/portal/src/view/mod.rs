//! The parts that pages are made of. Maud escapes every value put into them.

pub mod chart;
pub mod form;
pub mod json;
pub mod layout;
pub mod parts;
pub mod words;
