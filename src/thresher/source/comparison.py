"""Decides whether two files that have one name are the same source."""

from thresher.source.source import Source


def is_same_source(new: Source, old: Source) -> bool:
    """Return True if `new` is a copy or later version of `old`, and may publish in its tables.

    A name that two files have only from their stems is chance, so then they must be alike in all.
    """
    ours, theirs = _variables(new), _variables(old)
    if any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys()):
        return False
    # A base's `name` is not inherited, and so cannot vouch for a file that extends it.
    is_chance = any(source.bases and not source.spec.name for source in (new, old))
    if is_chance or not (new.spec.name or old.spec.name):
        return (new.spec, new.inputs, new.parsers) == (old.spec, old.inputs, old.parsers)
    return _starts(new) >= _starts(old) and all(
        _has_most_of(_columns(new, table), _columns(old, table)) for table in old.tables
    )


def has_similar_starts(new: Source, old: Source) -> bool:
    """Return True if `new` makes most of the start requests of `old`."""
    return _has_most_of(_starts(new), _starts(old))


def _has_most_of(new: set[object], old: set[object]) -> bool:
    return not old or 2 * len(new & old) > len(old)


def _starts(source: Source) -> set[object]:
    return {start.request.identity() for start in source.starts}


def _columns(source: Source, table: str) -> set[object]:
    return set(source.fields_in(table))


def _variables(source: Source) -> dict[str, str]:
    """Return the variables that may choose what a site answers. A `.env` can differ alone."""
    secrets = source.secrets
    return {name: secrets.expand(f"${{{name}}}") for name in secrets.ordinary}
