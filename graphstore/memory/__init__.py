"""Agent memory on the graph: notes, conversations, the briefing and consolidation."""
