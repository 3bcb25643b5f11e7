"""Every case, by subject. Importing them loads no library."""

from importlib import import_module

from suite.case import Case

SUBJECTS = {
    subject: import_module(f"{__name__}.{subject}").CASES
    for subject in ("io", "detect", "forecast", "advise", "hops", "maps", "report", "simulate")
}
ALL = {case.name: case for cases in SUBJECTS.values() for case in cases}


def chosen(names: list[str], only: str | None = None) -> list[Case]:
    """The cases that any of `names` means; all without a name."""
    return [
        case
        for subject, cases in SUBJECTS.items()
        for case in cases
        if not names or {subject, case.target, case.name} & set(names)
        if only in (None, "commands" if case.is_command else "functions")
    ]
