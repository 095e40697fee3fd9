import os

import pytest

from thresher.archive import disk
from thresher.archive.downloads import Download

HEADERS = {"ETag": '"1"'}
THE_REST = HEADERS | {"Content-Range": "bytes 5-9/10"}


def test_a_sweep_takes_only_what_nobody_holds(tmp_path):
    (tmp_path / ".thresher-00000000000a.tmp").write_text("a draft")
    (tmp_path / ".thresher-00000000000b.tmp/inner").mkdir(parents=True)
    (own := tmp_path / ".thresher-notes.tmp").mkdir()
    (link := tmp_path / ".thresher-00000000000c.tmp").symlink_to(own)
    with disk.temporary_file(tmp_path) as (file, _), disk.temporary_folder(tmp_path) as folder:
        disk.sweep_temporaries(tmp_path)
        assert set(tmp_path.iterdir()) == {own, link, file, folder}
    assert set(tmp_path.iterdir()) == {own, link}


def test_a_file_is_replaced_whole_or_not_at_all(tmp_path):
    (target := tmp_path / "rows").write_text("old")
    with pytest.raises(KeyboardInterrupt), disk.atomic_write(target) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), target.read_text()) == ([target], "old")


@pytest.fixture
def half(tmp_path):
    """The file of a download that broke after five bytes."""
    download = Download(tmp_path, "1-a")
    download.begin(200, HEADERS)
    download.write(b"01234")
    download.close()
    return tmp_path / "files/partial/1-a"


@pytest.mark.parametrize(
    ("on_disk", "is_kept"), [(b"01234", True), (b"01234???", True), (b"0\0\0\0\0", False)]
)
def test_a_download_is_kept_only_if_its_start_has_lasted(tmp_path, half, on_disk, is_kept):
    half.write_bytes(on_disk)
    download = Download(tmp_path, "1-a")
    assert dict(download.resumption()) == {"Range": "bytes=5-", "If-Range": '"1"'}
    assert download.begin(206, THE_REST)
    download.write(b"56789")
    place = download.keep()
    assert bool(place) == is_kept
    found = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert found == [b"0123456789"] * is_kept


@pytest.mark.parametrize("note", [b"", b'"from an earlier release"', b"\xa5" * 15, None])
def test_a_download_starts_afresh_without_all_that_its_note_says(tmp_path, half, note):
    if note is None:
        os.truncate(half, 4)
    else:
        half.with_suffix(".validator").write_bytes(note)
    assert Download(tmp_path, "1-a").resumption() == ()
