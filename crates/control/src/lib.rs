//! Roadstead's in-process controllers.
