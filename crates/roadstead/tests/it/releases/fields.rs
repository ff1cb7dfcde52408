//! The fields and rules that later releases add to the kinds of 1.34.
