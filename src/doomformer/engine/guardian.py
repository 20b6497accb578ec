"""What keeps an engine from outliving Python, hanging it, or leaving files behind.

The engine is started through a launcher that moves it into a private directory. A shell in a session of
its own waits on a pipe from Python; when the pipe closes, however Python ended, it kills the engine and
removes what it left. That takes only POSIX, and no parent-death signal.
"""

import math
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
import weakref
from pathlib import Path

from doomformer.errors import EngineError

# With fixed thresholds, glibc gives back what loading a map took, which is half of the peak. They lie above
# what a tic allocates, since mapping that afresh would double a small pass.
# Ctrl+C signals the whole process group, and is meant for Python alone.
_LAUNCHER = """#!/bin/sh
trap '' INT
export MALLOC_MMAP_THRESHOLD_=1048576 MALLOC_TRIM_THRESHOLD_=2097152
for word; do [ "$previous" = +viz_instance_id ] && instance=$word; previous=$word; done
echo $$ $instance >{directory}/engine && cd {directory} && exec {executable} "$@" >output 2>&1 </dev/null
"""
# Moving the directory first stops a launcher that has not got as far as writing its process id.
_WATCH = """
read -r _
mv "$1" "$1.over"
read -r pid instance <"$1.over/engine" && kill -9 "$pid"
[ -z "$instance" ] || rm -f /dev/shm/ViZDoom*"$instance" /tmp/boost_interprocess/ViZDoom*"$instance"
rm -rf "$1.over"
"""
_TOOLS = {"PATH": os.pathsep.join([os.defpath, os.environ.get("PATH", "")])}
_LEAST_SPACE = 1 << 20
_BEAT = 0.5
_living: weakref.WeakSet["Guardian"] = weakref.WeakSet()


class Guardian:
    def __init__(self, executable: Path) -> None:
        try:
            if {"\n", "\r"} & set(tempfile.gettempdir()):
                raise unusable_directory("its name has a line break")
            if shutil.disk_usage(tempfile.gettempdir()).free < _LEAST_SPACE:
                raise unusable_directory("it is full")
            self.directory = Path(tempfile.mkdtemp(prefix="doomformer-")).absolute()
        except OSError as error:
            raise unusable_directory(error) from error
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _WATCH, "guardian", self.directory],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=_TOOLS,
            start_new_session=True,
        )
        self.launcher = self.directory / "launch"
        self.hung = False
        self._beats = 0
        self._last_beat = math.inf
        self._over = threading.Event()
        threading.Thread(target=self._watch_the_clock, name="doomformer watchdog", daemon=True).start()
        _living.add(self)
        self._write_launcher(executable)

    def _write_launcher(self, executable: Path) -> None:
        paths = {"directory": shlex.quote(str(self.directory)), "executable": shlex.quote(str(executable))}
        # Another process writes it: a thread that forked while we had it open would make it "busy" to run.
        write = 'printf %s "$1" >"$0" && chmod 700 "$0"'
        command = ["/bin/sh", "-c", write, str(self.launcher), _LAUNCHER.format(**paths)]
        subprocess.run(command, env=_TOOLS, stderr=subprocess.DEVNULL)
        if not os.access(self.launcher, os.X_OK):
            self.end()
            raise unusable_directory("it does not let programs run")

    @property
    def engine_pid(self) -> int:
        return int((self.directory / "engine").read_text().split()[0])

    def unlink_shared_memory(self) -> None:
        """Both sides keep their mappings, and nothing is left even if the guardian is killed too."""
        instance = (self.directory / "engine").read_text().split()[1]
        for segment in Path("/dev/shm").glob(f"ViZDoom*{instance}"):
            segment.unlink()

    def expect_answer(self, seconds: float) -> None:
        """Kill the engine unless this is called again in time. Infinity means that nothing is awaited."""
        self._last_beat = self._beats + 1 + seconds / _BEAT

    def end(self) -> None:
        """Kill the engine and remove its directory."""
        self._over.set()
        self.let_go()
        self._shell.wait()

    def let_go(self) -> None:
        assert self._shell.stdin
        self._shell.stdin.close()

    def _watch_the_clock(self) -> None:
        # Counting beats instead of reading a clock forgives Ctrl+Z and a laptop's sleep.
        while not self._over.wait(_BEAT):
            self._beats += 1
            if self._beats > self._last_beat:
                self.hung = True
                self.end()


def unusable_directory(cause: OSError | str) -> EngineError:
    reason = cause if isinstance(cause, str) else cause.strerror
    return EngineError(f"a game cannot run in the temporary folder: {reason}; set TMPDIR to another")


def _leave_the_games_to_the_parent() -> None:
    for guardian in _living:
        guardian.let_go()


os.register_at_fork(after_in_child=_leave_the_games_to_the_parent)
