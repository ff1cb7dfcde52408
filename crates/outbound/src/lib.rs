//! Calls from Roadstead to other servers.
