import os

import pytest

from fxdraw.support.files import write_whole


def test_a_link_and_a_mode_survive(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch(0o600)
    link.symlink_to(file)
    write_whole(os.fsencode(link), b"new")
    assert (file.read_bytes(), file.stat().st_mode & 0o777, link.is_symlink()) == (
        b"new",
        0o600,
        True,
    )


def test_an_error_names_the_users_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing.a\.svg"):
        write_whole(tmp_path / "missing" / "a.svg", b"")


def test_a_write_that_fails_halfway_leaves_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    file, limits = tmp_path / "a", resource.getrlimit(resource.RLIMIT_FSIZE)
    file.write_bytes(b"old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_whole(file, bytes(2 << 20))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
