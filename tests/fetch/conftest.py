import pytest

import thresher

from support import chromium
from support.certificates import Certificate
from support.site import product


@pytest.fixture
def reasons(project):
    """The reason of each open dead letter, by its URL's path."""
    return lambda: {
        "/" + letter["url"].split("/", 3)[3]: letter["reason"] for letter in project.dead()
    }


@pytest.fixture
def root(authority):
    """The authority that every run trusts."""
    return Certificate.of(authority)


@pytest.fixture(params=["http", "impersonate", pytest.param("browser", marks=pytest.mark.services)])
def level(request, monkeypatch, tmp_path):
    if request.param == "browser":
        chromium.require()
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return request.param


@pytest.fixture
def shops(project, new_site):
    """Run one source over a site for each server context, whose one product has its name."""

    class Shops(dict):
        def add(self, name, context):
            self[name] = site = new_site(tls=context)
            site["/p/1"] = product(name) + "</html>"
            return site

        def run(self, fetch=None, **keys):
            start = [f"{site.url}/p/1" for site in self.values()]
            return thresher.run(
                project.source(next(iter(self.values())), start=start, fetch=fetch, **keys)
            )

        def failures(self, summary):
            found = summary.gave_up | {
                letter["url"].split("/")[2]: letter["reason"] for letter in project.dead()
            }
            return {name: found[site.host] for name, site in self.items() if site.host in found}

    return Shops()
