"""The seventeen tools of MemFS."""

from graphstore.mcp.memfs import creating, deleting, reading, searching, updating
from graphstore.mcp.tools import ToolSet

TOOL_SET = ToolSet(
    [*creating.TOOLS, searching.TOOL, *reading.TOOLS, *updating.TOOLS, *deleting.TOOLS]
)
