"""Reading and writing files. This package knows records, and nothing of the database."""

JSONL_FORMATS = ("memfs", "server-memory", "python-memory")
FORMATS = (*JSONL_FORMATS, "markdown", "mermaid", "sqlite")
