"""The command in a process of its own, with what a shell or a system may put around it."""

import errno
import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ON_WINDOWS = """
import runpy, sys, importlib.metadata, numpy, subprocess, typer.main
sys.platform = "win32"
sys.modules["fcntl"] = sys.modules["resource"] = None
"""
NOT_WINDOWS = "Doomformer runs on Linux and macOS, so on Windows install it inside WSL\n"


def python(*arguments, stdout=subprocess.PIPE, **variables):
    return subprocess.run(
        [sys.executable, *arguments],
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=os.environ | variables,
        cwd=ROOT,
    )


def doomformer(line, **options):
    return python("-m", "doomformer", *line.split(), **options)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    ("line", "unbuffered"), [("--help", ""), ("--version", ""), ("--version", "1"), ("hello --json", "")]
)
def test_a_full_stdout_is_one_message(line, unbuffered):
    with Path("/dev/full").open("wb") as full:
        done = doomformer(line, stdout=full, PYTHONUNBUFFERED=unbuffered)
    assert done.returncode == 1 and done.stderr.count(b"\n") == 1
    assert done.stderr.startswith(b"error: cannot write standard output: No space left")


@pytest.mark.parametrize("line", ["--help", "--version"])
def test_a_closed_pipe_ends_it_quietly(line):
    reader, writer = os.pipe()
    os.close(reader)
    done = doomformer(line, stdout=writer)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_stream_that_the_shell_closed_is_no_error(command, monkeypatch, stream):
    monkeypatch.setattr(sys, stream, None)
    assert ("1 of 1 exact" in command("mnist", "--digits", 1).out) == (stream != "stdout")


@pytest.mark.parametrize("encoding", ["ascii", "latin-1"])
def test_a_terminal_without_block_characters_still_shows_the_digit(encoding):
    done = doomformer("mnist --digits 1", PYTHONIOENCODING=encoding)
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"????????" in done.stdout and b"a 7: DOOM reads 7" in done.stdout


def test_a_map_on_stdout_comes_without_the_summary(command, tmp_path):
    command("build", "mnist", "-o", tmp_path / "file.wad")
    done = doomformer("build mnist -o /dev/fd/1")
    assert done.stdout == (tmp_path / "file.wad").read_bytes() and b"1 tic a pass" in done.stderr


def test_any_other_refusal_of_the_system_is_one_message(command, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device", "/scratch")

    monkeypatch.setattr("doomformer.exhibits.hello.say_hello", full)
    assert "No space left on device: '/scratch'" in command("hello", "--json", status=1).json["error"]


@pytest.mark.parametrize("module", ["doomformer", "demos.brainlevel"])
def test_windows_gets_one_sentence_from_a_command(module):
    done = python("-c", f"{ON_WINDOWS}runpy.run_module({module!r}, run_name='__main__')", "--json")
    assert (done.returncode, done.stderr.decode()) == (1, f"error: {NOT_WINDOWS}")
    assert module != "doomformer" or json.loads(done.stdout)["error"] in NOT_WINDOWS


def test_windows_gets_the_same_sentence_from_the_library():
    done = python("-c", f"{ON_WINDOWS}import doomformer as df; df.compile")
    assert done.stderr.decode().endswith(f"DoomformerError: {NOT_WINDOWS}")


def test_version(command):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert command("--version").out == f"doomformer {project['version']}\n"


@pytest.mark.parametrize("line", ["-h", "mnist -h", "museum build -h"])
def test_help_gives_a_flag_no_type(command, line):
    shown = command(*line.split()).out
    assert "Show this message" in shown and "bool" not in shown.lower()
