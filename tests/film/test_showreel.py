import subprocess
import sys
from pathlib import Path

from imageio_ffmpeg import count_frames_and_secs


def test_scenes_of_different_sizes_are_joined(tmp_path):
    scenes = ["--scene", "hello", "--scene", "desk", "--seconds", "1", "--size", "320x180"]
    command = [sys.executable, "-m", "demos.showreel", tmp_path / "reel.mp4", *scenes]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    cards = 2 + 3 * 3
    assert 1.9 < count_frames_and_secs(tmp_path / "reel.mp4")[1] - cards < 2.2
