"""Takes other people's datasets into a store."""
