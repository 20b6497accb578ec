import errno
import os
import resource
import stat
import tty
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest
from corpus import xor
from PIL import Image

import doomformer as df
from doomformer.files import atomic, check_output, writing
from doomformer.film.reel import open_reel


@contextmanager
def room_for(size):
    """As good as a full disk: no file of this process or of its new children grows past `size`."""
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
    try:
        with patch("sys.dont_write_bytecode", True):  # an import would leave a .pyc that is cut short
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))


def write(path, content=b"new"):
    with atomic(path) as file:
        file.write(content)


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755, 0o444])
def test_a_file_keeps_its_mode_and_its_draft_is_no_more_public(tmp_path, mode):
    (path := tmp_path / "old").write_bytes(b"old")
    path.chmod(mode)
    with atomic(path) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == mode
        file.write(b"new")
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (b"new", mode)


def test_a_new_file_gets_the_usual_mode(tmp_path):
    write(tmp_path / "new")
    (tmp_path / "usual").touch()
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_root_leaves_a_file_with_its_owner(tmp_path):
    (path := tmp_path / "old").touch()
    os.chown(path, 1234, 5678)
    write(path)
    assert (path.stat().st_uid, path.stat().st_gid) == (1234, 5678)


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("target")
    write(tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_bytes() == b"new"


def test_a_fifo_gets_the_whole_map_and_stays(command, tmp_path):
    command("build", "mnist", "-o", tmp_path / "file.wad")
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor() as reader:
        received = reader.submit(fifo.read_bytes)
        command("build", "mnist", "-o", fifo)
    assert fifo.is_fifo() and received.result() == (tmp_path / "file.wad").read_bytes()


def test_a_fifo_gets_nothing_but_its_end_after_a_failure(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with ThreadPoolExecutor() as reader:
        received = reader.submit(fifo.read_bytes)
        with pytest.raises(KeyError), atomic(fifo) as file:
            file.write(b"half")
            raise KeyError
    assert received.result() == b""


def test_a_device_is_written_into():
    """A terminal, since no fault here could replace one."""
    screen, terminal = os.openpty()
    tty.setraw(terminal)
    check_output(os.ttyname(terminal))
    write(os.ttyname(terminal))
    assert os.read(screen, 10) == b"new"
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize("name", ["loop", "file/below", "n" * 300, "."])
@pytest.mark.parametrize("attempt", [check_output, write])
def test_an_impossible_path_is_an_error(tmp_path, attempt, name):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "file").touch()
    with pytest.raises(df.InputError, match="cannot write"):
        attempt(tmp_path / name)


def test_a_full_disk_is_named_with_its_remedy():
    with pytest.raises(df.InputError, match=r"cannot write out: full; free some space"), writing("out"):
        raise OSError(errno.ENOSPC, "full")


@pytest.mark.parametrize("save", [xor().save, df.compile(xor()).level.save], ids=["net", "map"])
def test_a_full_folder_keeps_the_old_file_and_no_draft(tmp_path, save):
    (path := tmp_path / "old").write_bytes(b"old")
    with pytest.raises(df.InputError, match=r"cannot write .*old"), room_for(100):
        save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_full_cache_is_named_and_works_once_there_is_room(tmp_path, monkeypatch):
    monkeypatch.setenv("DOOMFORMER_CACHE", str(tmp_path))
    with df.compile(xor()) as brain:
        with pytest.raises(df.InputError, match=r"cannot keep maps in .*DOOMFORMER_CACHE"), room_for(100):
            brain([0, 1])
        assert not list(tmp_path.iterdir())
        assert brain([0, 1]) == 1


@pytest.mark.parametrize("frames", [2, 200])
def test_a_film_that_ffmpeg_could_not_finish_is_an_error(tmp_path, frames):
    noise = np.random.default_rng(0).integers(0, 256, (frames, 64, 64, 3), np.uint8)
    failure = pytest.raises(df.DoomformerError, match="could not finish the film")
    with failure, room_for(1000), open_reel(tmp_path / "a.mp4", (64, 64)) as reel:
        for picture in noise:
            reel(Image.fromarray(picture), 1 / 35)
    assert not list(tmp_path.iterdir())
