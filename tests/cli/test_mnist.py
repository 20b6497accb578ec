import numpy as np
from PIL import Image, ImageDraw

from doomformer.exhibits import bench
from doomformer.exhibits.digits import load_digits


def test_doom_reads_test_digits(command):
    result = command("mnist", "--digits", 40, "--json").json
    assert (result["digits"], result["exact"], result["tics_per_pass"]) == (40, 40, 1)
    assert result["correct"] == np.equal(result["reads"], load_digits().labels[:40]).sum() >= 38


def test_doom_reads_a_picture_and_refuses_a_blank_one(command, tmp_path):
    Image.fromarray(255 - load_digits().images[0]).resize((400, 400)).save(tmp_path / "seven.jpg")
    assert "seven.jpg: DOOM reads 7" in command("mnist", "--image", tmp_path / "seven.jpg").out
    Image.new("RGB", (300, 200), "grey").save(tmp_path / "blank.png")
    assert "blank" in command("mnist", "--image", tmp_path / "blank.png", status=1).err.replace(
        "blank.png", ""
    )


def test_doom_reads_nines_whose_tails_curl_as_they_do_on_a_screen(command, tmp_path):
    arguments = []
    for pen in 3, 8, 20:
        canvas = ImageDraw.Draw(picture := Image.new("RGB", (300, 300), "white"))
        canvas.ellipse((90, 40, 200, 130), outline="blue", width=pen)
        canvas.line([(197, 85), (200, 200), (180, 245), (130, 255), (85, 235)], "blue", pen, "curve")
        picture.save(path := tmp_path / f"{pen}.png")
        arguments += ["--image", path]
    assert command("mnist", *arguments, "--json").json["reads"] == [9, 9, 9]


def test_a_picture_of_two_digits_is_refused(command, tmp_path):
    Image.fromarray(np.hstack(load_digits().images[:2])).resize((400, 200)).save(tmp_path / "72.png")
    assert "72.png shows several digits" in command("mnist", "--image", tmp_path / "72.png", status=1).err


def test_bench_times_both_sides(command):
    results = command("bench", "--seconds", 0, "--json").json["results"]
    assert [row["tics"] for row in results] == [1, 1, 1]
    assert all(row["times_numpy"] == row["call_seconds"] / row["numpy_seconds"] > 0 for row in results)
    assert all(row["row_times_numpy"] == row["row_seconds"] / row["numpy_seconds"] > 0 for row in results)


def test_bench_runs_a_net_of_eight_bit_weights_on_conveyors():
    workload = bench.int8_mlp([128, 128, 10], bits=6)
    assert len(np.unique(workload.net.reference(workload.inputs)["y"], axis=0)) == len(workload.inputs)
    timing = bench.measure(workload, 3, "auto", 0)
    assert timing.conveyors > 6000 and timing.peak_mb >= timing.memory_mb > 0
