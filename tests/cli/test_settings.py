"""Settings: when they are read, what they show, and those that a `.env` file holds in vain."""

import json

import thresher
from thresher.settings import names, settings


def test_a_change_of_the_environment_counts_at_once(monkeypatch):
    for workers in (3, 5):
        monkeypatch.setenv("THRESHER_WORKERS", str(workers))
        assert settings.workers == workers


def test_no_repr_shows_a_value(project, monkeypatch):
    for name in names():
        monkeypatch.setenv(name, "hush-hush-hush-hush")
    groups = (settings.s3, settings.backup_s3, settings.webhook, settings.clickhouse, settings.oidc)
    assert "hush" not in repr((settings, vars(settings), groups))


def test_a_setting_in_a_dotenv_file_takes_effect_or_is_named(project, site, monkeypatch):
    site.stock(1)
    (folder := project.folder / "sources").mkdir()
    source = project.source(site).rename(folder / "shop.yaml")
    monkeypatch.setenv("THRESHER_WORKERS", "1")
    (project.folder / ".env").write_text(
        "THRESHER_KEEP_JOBS=3d\nTHRESHER_WORKERS=1\nTHRESHER_BROWSER=\nOTHER=1\n"
        "THRESHER_SCRAPFLY_KEY=hush\nTHRESHER_KEEP_JBOS=3d\n"
    )
    (folder / ".env").write_text("THRESHER_KEEP_ARCHIVE=forever\n")
    said = project.cli("run", source).stderr
    assert [line for line in said.splitlines() if "ignored" in line] == [
        "THRESHER_KEEP_JBOS in .env is ignored. Check its spelling, and export it.",
        "THRESHER_SCRAPFLY_KEY in .env is ignored. Export it.",
        f"THRESHER_KEEP_ARCHIVE in {folder}/.env is ignored. Export it, or move it to ./.env.",
    ]
    assert settings.keep_jobs.seconds == 3 * 86_400
    found = [row["detail"] for row in thresher.doctor() if row["check"] == "settings"]
    assert "THRESHER_SCRAPFLY_KEY in .env is ignored" in found


def test_a_command_that_finds_no_home_names_the_ignored_database(project):
    (project.folder / ".env").write_text("THRESHER_DATABASE_URL=sqlite:///other.db\n")
    assert "THRESHER_DATABASE_URL in .env is ignored" in project.cli("db", "history").stderr


def test_a_service_names_it_in_the_format_of_its_log(project):
    (project.folder / ".env").write_text("THRESHER_SPOOL_SIZE=1GB\n")
    said = project.cli("scheduler", "--once", "--json-logs", "--metrics", "off").stderr
    messages = [json.loads(line)["message"] for line in said.splitlines()]
    assert "THRESHER_SPOOL_SIZE in .env is ignored. Export it." in messages


def test_an_unreadable_dotenv_file_stops_no_command_that_does_not_need_it(project):
    (project.folder / ".env").write_bytes(bytes(range(256)))
    project.cli("db", "history")
