"""The official server's tools that read."""

import os
from pathlib import Path

from graphstore import Store
from graphstore.mcp import graphs, matches, paging
from graphstore.mcp.graphs import GRAPH
from graphstore.mcp.schemas import STRINGS, record, string
from graphstore.mcp.tools import READS, Call, Data, Reply, Tool, present

WHERE_THE_OLD_FILE_IS = (
    "This memory is empty. The official server kept memory.jsonl (or memory.json) inside its own "
    "package, in node_modules/@modelcontextprotocol/server-memory/dist/, which npx puts under "
    "~/.npm/_npx/. To bring it here, run `graphstore import FILE`."
)


def lacks_old_file(store: Store) -> bool:
    """Whether someone who has just switched would find their memory gone.

    The official server looked for a relative MEMORY_FILE_PATH inside its package too.
    """
    if not store.location:
        return False
    mirror = store.location.mirror
    if mirror and (
        os.path.lexists(mirror) or Path(os.getenv("MEMORY_FILE_PATH") or mirror).is_absolute()
    ):
        return False
    return not store.entities(limit=1, facts=False)


def read_graph(call: Call, arguments: Data) -> Reply:
    return _graph(call, graphs.read(call, arguments))


def search_nodes(call: Call, arguments: Data) -> Reply:
    found = call.store.find(arguments["query"])
    if found.names and not found.exact:
        call.warnings.append("Nothing matches all of the query; these are the nearest.")
    return _graph(
        call, matches.graph(call, found.names, arguments, among=False, opener="open_nodes")
    )


def open_nodes(call: Call, arguments: Data) -> Reply:
    names = arguments["names"]
    if paging.is_paged(arguments):
        call.warn_absent(call.absent(names))
        return _graph(call, graphs.read(call, arguments, names))
    graph = graphs.read(call, arguments, names)
    found = {entity["name"] for entity in graph["entities"]}
    absent = [name for name in dict.fromkeys(names) if name not in found]
    call.warn_absent(absent)
    return _graph(call, graph | present({"notFound": absent}))


def _graph(call: Call, graph: Data) -> Reply:
    location = call.store.location
    if not graph["entities"] and location and not location.named and lacks_old_file(call.store):
        call.warnings.append(WHERE_THE_OLD_FILE_IS)
    return Reply(graph)


TOOLS = [
    Tool(
        "read_graph",
        f"Read the whole knowledge graph. {paging.ADVICE} To find something, use search_nodes.",
        record(optional=paging.PAGING),
        GRAPH,
        READS,
        read_graph,
    ),
    Tool(
        "search_nodes",
        "Find entities by name, type or observation, best first, with their relations. "
        "Words in any order, questions and misspellings all work.",
        record({"query": string("Words, or a part of one")}, matches.CURSOR),
        GRAPH,
        READS,
        search_nodes,
        budgeted=True,
    ),
    Tool(
        "open_nodes",
        "Read entities by their exact names, with their relations.",
        record({"names": STRINGS}, paging.CURSOR),
        GRAPH,
        READS,
        open_nodes,
    ),
]
