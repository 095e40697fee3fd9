"""Public test sets, read from beside the checkout. Their URLs are data: never fetch them."""

import json
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[3] / "shared" / "cases"


def load_cases(name):
    path = CASES / name / "cases.jsonl"
    if not path.exists():
        pytest.skip(f"the public {name} cases are not in ../shared/cases")
    return [json.loads(line) for line in path.read_bytes().splitlines()]
