//! What the lookups showed, and whether the answer keeps to it.
