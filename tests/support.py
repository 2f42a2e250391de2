"""Paths and helpers that tests share."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
SAMPLES = ROOT / "tests" / "samples"
GRAPHSTORE = [str(Path(sys.executable).with_name("graphstore"))]

_STOCK_SQLITE = """
import json, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=60)
print(json.dumps([db.execute(statement).fetchall() for statement in sys.argv[2:]][-1]))
"""


def stock_sql(db, *statements):
    """The last statement's rows, from Python's own SQLite in a process with none of our code."""
    done = subprocess.run(
        [sys.executable, "-I", "-c", _STOCK_SQLITE, str(db), *statements],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise RuntimeError(done.stderr.splitlines()[-1])
    return json.loads(done.stdout)


def contents(store):
    return {entity.name: entity.observations for entity in store.entities()}


def triples(store):
    return [(relation.source, relation.type, relation.target) for relation in store.relations()]
