import random

import pytest

from thresher.ops.reports.outliers import NumberSample

HEALTHY = {
    "log-normal": lambda r: round(r.lognormvariate(3, 1.2), 2),
    "long tail": lambda r: round(5 * r.paretovariate(2), 2),
    "uniform": lambda r: round(r.uniform(0.5, 100), 2),
    "mostly one price": lambda r: r.choice([9.99] * 30 + [19.99, 4.99]),
    "cheap and dear": lambda r: r.uniform(5, 10) * r.choice([1, 1, 1, 200]),
    "stock": lambda r: int(r.expovariate(0.05)),
    "signed": lambda r: r.gauss(0, 10),
}


def unusual(values):
    numbers = NumberSample()
    for value in values:
        numbers.add(value)
    usual = numbers.usual_range()
    return [value for value in values if usual and usual.excess(value)]


@pytest.mark.parametrize("shape", HEALTHY)
@pytest.mark.parametrize("size", [60, 1_000, 30_000])
def test_healthy_numbers_raise_no_alarm(shape, size):
    seeded = random.Random(size)
    assert unusual([HEALTHY[shape](seeded) for _ in range(size)]) == []


@pytest.mark.parametrize("size", [30, 30_000])
@pytest.mark.parametrize("wrong", [4999, 0.05, 0, -20, float("inf")])
def test_a_misread_price_stands_out(size, wrong):
    seeded = random.Random(size)
    assert unusual([*(seeded.uniform(20, 80) for _ in range(size)), wrong]) == [wrong]


def test_a_few_numbers_are_not_judged():
    assert unusual([10] * 18 + [10_000]) == []
