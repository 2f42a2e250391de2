"""The MCP server and its tool sets. Only `server` and `stdio` import the SDK, which is slow."""

TOOL_SETS = ("agent", "server-memory", "memfs", "python-memory")

MAX_BYTES = 60_000
"""The default budget of a result: well under the 25,000 tokens that Claude Code accepts."""

LEAST_BYTES = 1_000
