import pytest

import thresher

URL = "https://shop.example/a/b"


@pytest.fixture
def source_of(tmp_path):
    """A source with one kind of page, given as YAML in flow style."""

    def make(kind, top=""):
        path = tmp_path / "shop.yaml"
        path.write_text(f"start: {URL}\n{top}\npages:\n  page: {{{kind}}}\n", encoding="utf-8")
        return thresher.load(path)

    return make


@pytest.fixture
def parse(source_of):
    def run(kind, body, top="", url=URL, **options):
        return thresher.parse(source_of(kind, top), body, url=url, **options)

    return run


@pytest.fixture
def read(parse):
    """One field's value, or else its dead letter."""

    def run(field, body, top="", **options):
        record = f"record: {{key: id, fields: {{id: {{value: 1}}, x: {field}}}}}"
        page = parse(record, body, top, **options)
        assert len(page.records) + len(page.dead) == 1
        return page.records[0]["x"] if page.records else page.dead[0]

    return run
