"""A badly behaved site. Every address in it is that of a server which the test started."""

import pytest

pytest.register_assert_rewrite("support.hostile.trial")
