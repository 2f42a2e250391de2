"""Our server-memory tool set against the official server, on the same calls in one run.

npm install --prefix DIR @modelcontextprotocol/server-memory
python scripts/benchmark_servers.py DIR
"""

import argparse
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import wordnet
from timing import GRAPHSTORE, Server, figure, milliseconds, p95, print_table, run

Call = Callable[[Server], object]

WARM_UP = 3


def calls(synset: wordnet.Synset, chance: random.Random) -> dict[str, Call]:
    """One of each kind of call, about an entity that no earlier call has named."""
    typo = wordnet.with_typo(synset.name, chance)
    question = wordnet.question_about(synset)
    marks = [f"ticket{chance.randrange(10**9)}" for _ in range(2)]

    def write(server: Server, mark: str) -> None:
        addition = {"entityName": synset.name, "contents": [f"Was discussed in {mark} today"]}
        server.call("add_observations", observations=[addition])

    def write_then_search(server: Server) -> None:
        write(server, marks[1])
        found = server.call("search_nodes", query=marks[1])["entities"]
        assert [entity["name"] for entity in found] == [synset.name]

    return {
        "open": lambda server: server.call("open_nodes", names=[synset.name]),
        "search by name": lambda server: server.call("search_nodes", query=synset.name),
        "search by typo": lambda server: server.call("search_nodes", query=typo),
        "search by question": lambda server: server.call("search_nodes", query=question),
        "write": lambda server: write(server, marks[0]),
        "write, then search": write_then_search,
    }


def compare(script: Path, size: int, rounds: int, seed: int) -> list[list[object]]:
    with tempfile.TemporaryDirectory() as folder:
        source, db, theirs = (Path(folder, name) for name in ("in.jsonl", "m.db", "theirs.jsonl"))
        sample = wordnet.write(source, size)
        run(GRAPHSTORE, "import", source, "--db", db)
        run(GRAPHSTORE, "export", theirs, "--format", "server-memory", "--db", db)
        chance = random.Random(seed)
        planned = [calls(each, chance) for each in chance.sample(sample, WARM_UP + rounds)]
        rows: list[list[object]] = []
        with (
            Server(GRAPHSTORE, "mcp", "--tools", "server-memory", "--db", db) as ours,
            Server("node", script, env={"MEMORY_FILE_PATH": str(theirs)}) as official,
        ):
            for kind in planned[0]:
                us, them = (
                    [milliseconds(each[kind], server) for each in planned][WARM_UP:]
                    for server in (ours, official)
                )
                ratios = [f"{figure(at(them) / at(us))}x" for at in (median, p95)]
                rows.append([f"{size:,}", kind, median(us), median(them), *ratios])
            us_mb, them_mb = ours.peak_megabytes(), official.peak_megabytes()
        return [*rows, [f"{size:,}", "peak memory, MB", us_mb, them_mb, "", ""]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("official", type=Path, help="the folder that npm installed into")
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 1_000, 10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=50, help="timed calls of each kind")
    parser.add_argument("--seed", type=int, default=1, help="chooses the entities and the typos")
    options = parser.parse_args()
    script = options.official / "node_modules/@modelcontextprotocol/server-memory/dist/index.js"
    print_table(
        ["Entities", "Call", "Ours, ms", "Official, ms", "Faster, median", "Faster, p95"],
        [row for n in options.sizes for row in compare(script, n, options.rounds, options.seed)],
    )
