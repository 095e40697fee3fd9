import pytest

import thresher


@pytest.mark.parametrize(
    ("checks", "seconds"),
    [({}, 86_400), ({"confirm_after": "6h"}, 21_600), ({"confirm_after": 0}, 0)],
)
def test_confirm_after_is_a_length_of_time(project, site, checks, seconds):
    assert thresher.load(project.source(site, checks=checks)).spec.checks.confirm_after == seconds
