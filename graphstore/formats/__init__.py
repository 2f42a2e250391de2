"""Reading and writing files. This package knows records, and nothing of the database."""
