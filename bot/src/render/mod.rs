//! An exchange as people see it.
