//! What controllers do differently in later releases.
