from datetime import datetime

import pytest

import thresher
from thresher.source.cron import next_cron_time


@pytest.fixture
def load(tmp_path):
    def schedule(text):
        path = tmp_path / "shop.yaml"
        path.write_text(f"start: https://shop.example/\npages: {{a: {{}}}}\nschedule: {text}\n")
        return thresher.load(path).spec.schedule

    return schedule


@pytest.mark.parametrize(
    ("text", "gap"),
    [
        ("6h", 6 * 3600),
        ("90", 90),
        ("30 6 * * 1-5", 86_400),
        ('"*/15 9-17 * * *"', 900),
        ('"@Weekly"', 7 * 86_400),
        ('{cron: "@hourly", full: "0 3 * * sun"}', 3600),
        ("{full: 2d, discover: 5m}", 2 * 86_400),
        ("{discover: 5m, revisit: {min: 1m}}", 300),
    ],
)
def test_each_way_to_write_it_has_its_usual_gap(load, text, gap):
    assert load(text).usual_gap == gap


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("daily", "such as 6h, or a cron line"),
        ("0s", "more than zero"),
        ("true", "schedule: expected"),
        ("61 6 * * *", '"61" is no minute'),
        ("0 6 * * 5-1", "0 to 7 or SUN to SAT"),
        ("0 6 * *", "five fields"),
        ("0 0 6 * * *", "five fields"),
        ("0 0 30 2 *", "never fires"),
        ("0 0 */20 2 1#2", "never fires"),
        ('"@dayly"', 'Did you mean "@daily"'),
        ("*/5 * * * *", "quot"),
        ("@daily", "quot"),
        ('{every: 1h, cron: "@daily"}', "Keep one"),
        ("{every: 1h, full: 0 25 * * *}", 'full: "25" is no hour'),
        ("{timezone: UTC}", "never fires"),
        ("{every: 1h, revisit: {min: 1m}}", "bounds `discover`"),
        ("{evry: 1h}", 'Did you mean "every"'),
    ],
)
def test_a_bad_one_is_refused_with_its_line_and_a_remedy(load, text, said):
    with pytest.raises(thresher.SourceError, match=r"shop\.yaml:3: ") as refusal:
        load(text)
    assert said in str(refusal.value)


@pytest.mark.parametrize(
    ("line", "times"),
    [
        # Berlin skips 02:00 to 03:00 on 29 March 2026, and repeats it on 25 October.
        ("30 6 * * *", ["03-28T06:30+01", "03-29T06:30+02", "03-30T06:30+02"]),
        ("30 2 * * *", ["03-28T02:30+01", "03-29T03:00+02", "03-30T02:30+02"]),
        ("30 2 * * *", ["10-24T02:30+02", "10-25T02:30+02", "10-26T02:30+01"]),
        ("30 2 * * *", ["10-25T02:10+01", "10-26T02:30+01"]),
        ("@hourly", ["10-25T01:00+02", "10-25T02:00+02", "10-25T02:00+01", "10-25T03:00+01"]),
    ],
)
def test_cron_keeps_local_time_when_the_clocks_change(line, times):
    moments = [datetime.fromisoformat(f"2026-{time}").timestamp() for time in times]
    assert [next_cron_time(line, "Europe/Berlin", at) for at in moments[:-1]] == moments[1:]
