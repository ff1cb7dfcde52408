//! The structured configuration of authentication and authorization.
