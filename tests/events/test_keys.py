import pytest
from cryptography.fernet import InvalidToken

from thresher import events
from thresher.api.webhooks import add_webhook, webhooks
from thresher.home import Home
from thresher.model import keyfile
from thresher.model.errors import UsageError

KEY, PASSPHRASE = "THRESHER_SECRET_KEY", "sixteen letters é"


def test_any_machine_with_the_passphrase_delivers(on_postgres, receiver, announce, monkeypatch):
    monkeypatch.setenv(KEY, PASSPHRASE)
    add_webhook("team", receiver.hook, home="first")
    announce("run.stuck", {"error": "x"})
    for other in ("", "another passphrase"):
        monkeypatch.setenv(KEY, other)
        assert f"Set {KEY}" in events.deliver(Home.find("second"))[0]
        assert webhooks()[0]["backlog"] == 1
    monkeypatch.setenv(KEY, PASSPHRASE)
    assert events.deliver(Home.find("second")) == []
    assert [event["type"] for event in receiver.taken()] == ["run.stuck"]


def test_the_passphrase_comes_before_the_fallback_and_the_file(project):
    file, absent = project.folder / "a.key", project.folder / "absent.key"
    by_file = keyfile.cipher(file).encrypt(b"1")
    by_fallback = keyfile.cipher(absent, None, "other").encrypt(b"2")
    assert keyfile.cipher(absent, None, "other").decrypt(by_fallback) == b"2"
    cipher = keyfile.cipher(file, PASSPHRASE, "other")
    assert (cipher.decrypt(by_file), cipher.decrypt(by_fallback)) == (b"1", b"2")
    assert keyfile.cipher(absent, PASSPHRASE).decrypt(cipher.encrypt(b"3")) == b"3"
    with pytest.raises(InvalidToken):
        keyfile.cipher(absent, PASSPHRASE).decrypt(by_file)
    assert not absent.exists()


def test_a_short_passphrase_is_refused(receiver, project, monkeypatch):
    monkeypatch.setenv(KEY, "x" * 15)
    with pytest.raises(UsageError, match="16 characters"):
        add_webhook("team", receiver.hook)
