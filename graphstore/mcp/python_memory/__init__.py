"""The nine tools and three prompts of python-memory."""

from graphstore.mcp.python_memory import rules, tools
from graphstore.mcp.tools import Prompt, ToolSet

_PROMPTS = [
    Prompt(
        "create_entity_prompt",
        "Ask what to record about a new entity.",
        ("name", "entity_type"),
        "I am adding {name}, of type {entity_type}, to memory. Which observations should it hold?",
    ),
    Prompt(
        "search_prompt",
        "Ask for a search of memory.",
        ("query",),
        "Look in memory for this, and tell me what you find: {query}",
    ),
    Prompt(
        "relation_prompt",
        "Ask which relation fits two entities.",
        ("from_entity", "to_entity"),
        "Which relation leads from {from_entity} to {to_entity}? "
        f"Choose among {', '.join(rules.RELATION_TYPES)}.",
    ),
]

TOOL_SET = ToolSet(tools.TOOLS, prompts=_PROMPTS, on_failure=tools.failure)
