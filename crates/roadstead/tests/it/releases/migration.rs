//! StorageVersionMigrations.
