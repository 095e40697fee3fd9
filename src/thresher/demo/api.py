"""The demo API: weather stations, paged by a `next` URL in the body."""

import json
from itertools import product

from thresher.demo.layout import Page

_PER_PAGE = 10
_AREAS = ("North", "South", "East", "West", "Middle")
_PLACES = ("Meadow", "Ridge", "Orchard", "Marsh", "Paddock")


def pages(origin: str) -> dict[str, Page]:
    """Return the API's responses by path."""
    stations = [_station(n, " ".join(name)) for n, name in enumerate(product(_AREAS, _PLACES))]
    found = {}
    for number, first in enumerate(range(0, len(stations), _PER_PAGE), 1):
        more = first + _PER_PAGE < len(stations)
        body = {
            "count": len(stations),
            "next": f"{origin}/api/stations?page={number + 1}" if more else None,
            "results": stations[first : first + _PER_PAGE],
        }
        found[f"/api/stations?page={number}"] = Page(json.dumps(body, indent=2), "application/json")
    return found | {"/api/stations": found["/api/stations?page=1"]}


def _station(number: int, name: str) -> dict[str, object]:
    return {
        "id": 101 + number,
        "name": name,
        "irrigated": number % 4 == 0,
        "latest": {
            "at": f"2025-09-15T06:{number * 2:02}:00Z",
            "temperature_c": (112 + number * 17 % 63) / 10,
            # Not every station has a rain gauge.
            "rain_mm": None if number % 8 == 5 else number * 13 % 47 / 10,
        },
    }
