//! Beta versions, served on request.
