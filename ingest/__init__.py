"""The store: its records, catalog, durable writer and queries."""
