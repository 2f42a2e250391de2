"""The nine tools and the resource of the official memory server."""

from graphstore.mcp.server_memory import reading, writing
from graphstore.mcp.tools import Resource, ToolSet

_TOOLS = [*writing.TOOLS, *reading.TOOLS]

TOOL_SET = ToolSet(
    [tool._replace(title=tool.name.replace("_", " ").title()) for tool in _TOOLS],
    resources=[
        Resource(
            "memory://knowledge-graph",
            "knowledge-graph",
            "Knowledge Graph",
            "Every entity and relation, as read_graph gives them.",
            "read_graph",
        )
    ],
)
