"""Rows as Markdown: each as it comes, and then what they add up to."""

from collections.abc import Iterable

from suite.row import Row

GOAL = 2  # times as fast as the peer
MOST_GROWTH = 12  # on ten times the input


def cells(*values: object) -> str:
    return "| " + " | ".join(str(value).replace("|", "/") for value in values) + " |"


def heading(*titles: str) -> str:
    return f"{cells(*titles)}\n{'|---' * len(titles)}|"


HEADING = heading("case", "size", "first", "cold", "warm", "peak MB", "peer or limit", "its time", "ratio")


def line(row: Row) -> str:
    if row.failure:
        return cells(row.case, row.size, "", "", f"**{row.failure}**", "", _peer(row), "", "")
    ours = _time(row.first_s), _time(row.cold_s), _warm(row), f"{row.peak_mb:,.0f}"
    theirs = f"**{row.peer_failure}**" if row.peer_failure else "≥ " * row.peer_capped + _time(row.peer_s)
    return cells(row.case, row.size, *ours, _peer(row), theirs, _ratio(row))


def summary(rows: list[Row]) -> str:
    by_case: dict[str, dict[str, Row]] = {}
    for row in rows:
        by_case.setdefault(row.case, {})[row.size] = row
    titles = "case", "first", "cold", "warm", "peak MB", "peer or limit", "ratio: small, usual, large"
    compact = [heading(*titles, "growth: time, memory"), *map(_compact, by_case.values())]
    budgets = [
        f"- {row.case}: {_time(row.first_s)} of {row.first_budget_s:g} s{', **over**' * row.over_budget}"
        for row in rows
        if row.first_budget_s
    ]
    growing = [f"- {case}: {_growth(sizes)}" for case, sizes in by_case.items() if "**" in _growth(sizes)]
    failed = [f"- {row.case}, {row.size}: {row.failure}" for row in rows if row.failure]
    failed += [f"- {row.case}, {row.size}: peer {row.peer_failure}" for row in rows if row.peer_failure]
    sections = {
        "One row a case (times at the usual size; growth from there to large)": compact,
        "Start-up budgets, with empty caches": budgets,
        f"Growing over {MOST_GROWTH}x in time or memory": growing,
        "Failed": failed,
        f"Under {GOAL}x the peer, by the time to be saved, the most last": _gaps(by_case.values()),
    }
    return "\n".join(f"\n## {title}\n\n" + "\n".join(lines) for title, lines in sections.items() if lines)


def _compact(sizes: dict[str, Row]) -> str:
    earliest = next(iter(sizes.values()))
    row = sizes.get("usual", earliest)
    ours = ("", "**failed**", "") if row.failure else (_time(row.cold_s), _warm(row), f"{row.peak_mb:,.0f}")
    ratios = ", ".join(_ratio(each) or "none" for each in sizes.values())
    return cells(row.case, _time(earliest.first_s), *ours, _peer(row), ratios, _growth(sizes))


def _gaps(by_case: Iterable[dict[str, Row]]) -> list[str]:
    """Cases with a rival, by the most time that they must save at any size."""
    rivals = [[row for row in sizes.values() if row.ratio and not row.is_limit] for sizes in by_case]
    short = [behind for rows in rivals if (behind := [row for row in rows if _is_short(row)])]
    return [
        f"- {rows[0].case}: " + ", ".join(f"{row.size} {_ratio(row)} ({_warm(row)})" for row in rows)
        for rows in sorted(short, key=lambda rows: max(row.warm_s - row.peer_s / GOAL for row in rows))
    ]


def _is_short(row: Row) -> bool:
    return row.ratio < GOAL and not row.peer_capped


def _growth(sizes: dict[str, Row]) -> str:
    usual, large = sizes.get("usual"), sizes.get("large")
    if not usual or not large or usual.failure or large.failure:
        return ""
    factors = large.warm_s / usual.warm_s, large.peak_mb / usual.peak_mb
    return ", ".join(f"**{factor:.0f}x**" if factor > MOST_GROWTH else f"{factor:.1f}x" for factor in factors)


def _peer(row: Row) -> str:
    return f"limit: {row.peer}" if row.is_limit else row.peer


def _warm(row: Row) -> str:
    return "≤ " * (not row.repeated) + _time(row.warm_s)


def _ratio(row: Row) -> str:
    if row.ratio is None:
        return ""
    return "≥ " * (row.peer_capped or not row.repeated) + _rounded(row.ratio) + "x"


def _time(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{_rounded(seconds)} s" if seconds >= 0.1 else f"{_rounded(1e3 * seconds)} ms"


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:#.2g}".rstrip(".")
