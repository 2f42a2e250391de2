"""Signals of time and trust. Each scales a score, so none can make a match out of nothing."""

from collections.abc import Mapping
from datetime import timedelta

from graphstore.database import Connection, to_json
from graphstore.search import periods, rows
from graphstore.search.candidates import EntityCandidate, FactCandidate
from graphstore.search.periods import Period, When
from graphstore.search.weights import WEIGHTS, Signals

_GOOD = 0.5  # The part of the best score that a match needs to be in the running for "latest".


def favoured(
    db: Connection, when: When, facts: list[int], entities: Mapping[int, float], limit: int
) -> tuple[list[int], list[int]]:
    """Of all the matching facts and entities, those that the query's time would favour."""
    if not (when.period or when.latest):
        return [], []
    start, end = when.period.stamps() if when.period else ("", "~")

    def newest(table: str, ids: list[int]) -> list[int]:
        sql = f"""
            SELECT value FROM json_each(?) CROSS JOIN {table} AS t ON t.id = value & {rows.SPAN - 1}
            WHERE coalesce(created_at, '') BETWEEN ? AND ?
            ORDER BY {"json_each.key" if when.period else "created_at DESC, t.id DESC"} LIMIT ?
        """
        return [each for (each,) in db.execute(sql, (to_json(ids), start, end, limit))]

    best_first = sorted(entities, key=entities.__getitem__, reverse=True)
    return newest("links", facts), newest("entities", best_first)


def apply(
    when: When,
    facts: dict[int, Signals],
    fact_rows: Mapping[int, FactCandidate],
    entities: dict[int, Signals],
    entity_rows: Mapping[int, EntityCandidate],
) -> None:
    fact_times = {row: (fact_rows[row].created_at, rows.link_of(row)) for row in facts}
    entity_times: dict[int, tuple[str, int]] = {}
    for row in sorted(facts, key=fact_times.__getitem__):
        entity_times[row >> 32] = fact_times[row]
    entity_times = {e: entity_times.get(e, (entity_rows[e].created_at, e)) for e in entities}
    if when.period:
        _favour_period(when.period, facts, fact_rows, entities, entity_rows)
    for scored, written in ((facts, fact_times), (entities, entity_times)):
        _favour_recent(scored, written)
        if when.latest:
            _favour_latest(scored, written)
    for row, signals in facts.items():
        if (confidence := fact_rows[row].confidence) is not None:
            _scale(signals, "confidence", confidence - 1)


def _scale(signals: Signals, name: str, amount: float) -> None:
    if amount:
        signals[name] = WEIGHTS[name] * amount * sum(signals.values())


def _favour_period(
    period: Period,
    facts: dict[int, Signals],
    fact_rows: Mapping[int, FactCandidate],
    entities: dict[int, Signals],
    entity_rows: Mapping[int, EntityCandidate],
) -> None:
    start, end = period.stamps()
    soon_after = Period(period.last, period.last + timedelta(7))  # News is told late.

    def fit(text: str, written: str = "") -> float:
        stated = periods.stated_in(text)
        if start <= written <= end or any(map(period.overlaps, stated)):
            return 1.0
        return 0.6 if any(map(soon_after.overlaps, stated)) else 0.0

    dated = {e: fit(f"{c.name}\n{c.definition}") for e, c in entity_rows.items()}
    best: dict[int, float] = {}
    for row, signals in facts.items():
        fact, entity = fact_rows[row], row >> 32
        amount = max(fit(fact.start, fact.created_at), dated[entity])
        best[entity] = max(amount, best.get(entity, 0))
        _scale(signals, "period", amount)
    for entity, signals in entities.items():
        alone = max(dated[entity], start <= entity_rows[entity].created_at <= end)
        _scale(signals, "period", best.get(entity, alone))


def _favour_recent(scored: dict[int, Signals], written: Mapping[int, tuple[str, int]]) -> None:
    """A nudge that settles near ties, by the order of the days on which they were written."""
    days = sorted({stamp[:10] for stamp, _ in written.values()})
    if len(days) > 1:
        newness = {day: place / (len(days) - 1) for place, day in enumerate(days)}
        for key, signals in scored.items():
            _scale(signals, "recency", newness[written[key][0][:10]])


def _favour_latest(scored: dict[int, Signals], written: Mapping[int, tuple[str, int]]) -> None:
    scores = {key: sum(signals.values()) for key, signals in scored.items()}
    enough = _GOOD * max(scores.values(), default=0)
    good = [key for key, score in scores.items() if score >= enough]
    for place, key in enumerate(sorted(good, key=written.__getitem__, reverse=True)):
        _scale(scored[key], "latest", 1 / (1 + place))
