//! OpenAPI documents for Roadstead's resources.
