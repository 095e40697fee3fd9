"""Resolve time zones: the source's own, and those written after a time."""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from thresher.model.errors import Unreadable

# Only abbreviations with one meaning in common use. IST, BST and CST each have several.
_HOURS = {
    **{"z": 0, "ut": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2},
    **{"mez": 1, "mesz": 2, "eet": 2, "eest": 3, "msk": 3, "hkt": 8, "sgt": 8, "jst": 9, "kst": 9},
    **{"awst": 8, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13, "hst": -10},
    **{"est": -5, "edt": -4, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7},
}
_REGIONS = {"et": "America/New_York", "ct": "America/Chicago", "pt": "America/Los_Angeles"}
_BY_TERRITORY = {("cst", "US"): -6, ("cst", "CA"): -6, ("bst", "GB"): 1, ("ist", "IN"): 5.5}

OFFSET = r"(?:(?:gmt|utc) ?[+-]\d\d?(?::?\d\d)?|[+-]\d\d(?::?\d\d)?)(?![\d:/.-])"
ZONE_NAME = "|".join(
    sorted(
        {*_HOURS, *_REGIONS, "cst", "bst", "ist", "ast", "acst", "acdt", "akst", "akdt", "sast"},
        key=lambda name: (-len(name), name),
    )
)


@lru_cache(maxsize=256)
def load_zone(name: str | None) -> tzinfo:
    """Return the IANA zone of this name, or UTC for none. Raise Unreadable if it is unknown."""
    if not name:
        return UTC
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise Unreadable(
            "the time zone is unknown; set `timezone` to one like Europe/Berlin"
        ) from None


def with_zone(
    wall: datetime, written: str | None, source_zone: tzinfo, territory: str | None
) -> datetime:
    """Give a wall-clock time the zone written beside it, or else the source's zone."""
    if not written:
        return wall.replace(tzinfo=source_zone)
    offset = re.search(r"([+-])(\d\d?):?([0-5]\d)?$", written)
    if offset and (len(offset[2]) == 2 or not written.startswith(("+", "-"))):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return wall.replace(tzinfo=timezone(-size if offset[1] == "-" else size))
    if written in _REGIONS:
        return wall.replace(tzinfo=load_zone(_REGIONS[written]))
    for fold in (0, 1):
        local = wall.replace(tzinfo=source_zone, fold=fold)
        if (local.tzname() or "").lower() == written:
            return wall.replace(tzinfo=timezone(local.utcoffset() or timedelta()))
    hours = _HOURS.get(written, _BY_TERRITORY.get((written, territory or "")))
    if hours is None:
        raise Unreadable("the time zone after the time is unknown or ambiguous; set `timezone`")
    return wall.replace(tzinfo=timezone(timedelta(hours=hours)))
