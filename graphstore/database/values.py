"""Moving values between Python and SQL."""

import json
from collections.abc import Mapping
from typing import Any

import apsw

from graphstore.errors import InvalidInput

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def scalar(db: apsw.Connection, sql: str, bindings: Any = None) -> Any:
    """The first column of the first row, or None. For statements that give one row at most."""
    rows = db.execute(sql, bindings).fetchall()
    return rows[0][0] if rows else None


def to_json(value: Any) -> str:
    """JSON for a column, or to pass a whole list as one parameter to `json_each`."""
    try:
        return _encode(dict(value) if isinstance(value, Mapping) else value)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"A value cannot be stored as JSON: {error}.") from None


def from_json(column: str | None) -> Any:
    return None if column is None else json.loads(column)
