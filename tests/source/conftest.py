import pytest

import thresher


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads text or bytes as shop.yaml, from a folder with no .env of the developer's."""
    monkeypatch.chdir(tmp_path)

    def run(text, **options):
        (tmp_path / "shop.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return thresher.load("shop.yaml", **options)

    return run


@pytest.fixture
def refusal(load):
    def run(text, **options):
        with pytest.raises(thresher.SourceError) as caught:
            load(text, **options)
        return str(caught.value)

    return run
