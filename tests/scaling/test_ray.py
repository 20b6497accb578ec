"""Real Ray, on loopback only."""

import ipaddress
import os
import tempfile
import time
from unittest.mock import Mock

import numpy as np
import psutil
import pytest
import ray
from corpus import CORPUS, inputs_for
from ray.cluster_utils import Cluster
from runtime.test_lifecycle import eventually, is_gone

import doomformer as df
from doomformer.compiler.costs import memory_needed
from doomformer.nets.transformer import random_transformer
from doomformer.parallel.cluster import on_loopback

NET = CORPUS["small"]()
X = inputs_for(NET, 3000)


@pytest.fixture(autouse=True)
def private_ray(monkeypatch):
    """Ray keeps a token in the home folder, and its sockets need short paths."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        for name in "HOME", "RAY_TMPDIR":
            monkeypatch.setenv(name, folder)
        monkeypatch.setenv("RAY_AUTH_MODE", "token")
        monkeypatch.setenv("RAY_AUTH_TOKEN", f"{os.getpid():064}")
        yield


def family():
    return [child for child in psutil.Process().children(recursive=True) if not is_gone(child.pid)]


def engine_caches():
    return {child.environ()["DOOMFORMER_CACHE"] for child in family() if child.name() == "vizdoom"}


def test_the_ray_that_we_start_stays_on_loopback_and_ends_with_the_run():
    started, addresses = [], set()

    def look(done, total):
        if done == total:
            started.extend(family())
            assert not any("dashboard.py" in " ".join(child.cmdline()) for child in started)
            for socket in (socket for child in started for socket in child.net_connections()):
                addresses.update(
                    end.ip.removeprefix("::ffff:") for end in (socket.laddr, socket.raddr) if end
                )

    outputs = df.run_many(NET, X[:20], 1, "ray", progress=look, mode="tiles")
    np.testing.assert_equal(outputs, NET.reference(X[:20])["y"])
    assert addresses and all(ipaddress.ip_address(address).is_loopback for address in addresses)
    assert eventually(lambda: all(is_gone(child.pid) for child in started))


def test_a_node_that_dies_in_mid_run_loses_nothing(tmp_path, monkeypatch):
    cluster, seen = Cluster(), set()
    try:
        with on_loopback() as options:
            for name in "ab":  # each node has a cache of its own, and the driver writes no map
                monkeypatch.setenv("DOOMFORMER_CACHE", str(tmp_path / name))
                node = cluster.add_node(num_cpus=1, **options)
        monkeypatch.setenv("DOOMFORMER_CACHE", str(tmp_path / "driver"))

        def kill_the_second_node(done, total):
            if len(seen) < 2:
                assert done < total
                time.sleep(0.5)  # or the first node would finish alone
                seen.update(engine_caches())
                if len(seen) == 2:
                    cluster.remove_node(node, allow_graceful=False)

        outputs = df.run_many(NET, X, 2, "ray", cluster.address, kill_the_second_node)
    finally:
        ray.shutdown()
        cluster.shutdown()
    np.testing.assert_equal(outputs, NET.reference(X)["y"])
    assert {path.parent.name for path in tmp_path.glob("*/*.wad")} <= {"a", "b"}
    assert eventually(lambda: not engine_caches())


def test_a_net_that_no_node_holds_is_spread_and_outlives_a_node_in_mid_text(tmp_path, monkeypatch):
    rng, cluster = np.random.default_rng(0), Cluster()
    net = random_transformer(rng, 4, tokens=8, context=4, layers=1, heads=1, width=4, attention="relu")
    rows = net.inputs([1, 5, 2])
    brain = df.spread(net, tile_lines=8000)
    needed = memory_needed(brain.layout.games)
    try:
        with on_loopback() as options:
            for name in "ab":
                monkeypatch.setenv("DOOMFORMER_CACHE", str(tmp_path / name))
                node = cluster.add_node(num_cpus=1, memory=int(0.7 * needed), **options)
        monkeypatch.setenv("DOOMFORMER_CACHE", str(tmp_path / "driver"))
        monkeypatch.setenv("DOOMFORMER_MEMORY_GB", "0.001")
        with df.spread(net, cluster.address, tile_lines=8000) as brain:
            logits = [brain.run(row)["logits"] for row in rows[:2]]
            assert engine_caches() == {str(tmp_path / "a"), str(tmp_path / "b")}
            cluster.remove_node(node, allow_graceful=False)
            logits += [brain.run(row)["logits"] for row in rows[2:]]
            assert eventually(lambda: engine_caches() == {str(tmp_path / "a")})
            assert sum(child.name() == "vizdoom" for child in family()) < len(brain.layout.games)
            brain.reset()
            with pytest.raises(df.RangeError, match="free on 1 node; add nodes"):
                brain.start()
    finally:
        ray.shutdown()
        cluster.shutdown()
    np.testing.assert_equal(logits, net.reference(rows)["logits"])
    assert len(np.unique(logits, axis=0)) == len(rows)
    assert not (tmp_path / "driver").exists()


@pytest.mark.parametrize(
    ("words", "address"),
    [(["--ray"], None), (["--ray", "--all"], None), (["--ray", "head:6379"], "head:6379")],
)
def test_the_address_may_be_left_out(command, monkeypatch, words, address):
    def refuse(*arguments):
        raise df.InputError(f"would join {arguments[0]}")

    monkeypatch.setattr("doomformer.parallel.cluster.connect", refuse)
    assert f"would join {address}" in command("mnist", *words, status=1).err


@pytest.mark.parametrize("private", ["node.Node.start_api_server", "ray_constants.ENABLE_RAY_CLUSTER"])
def test_a_ray_that_cannot_be_kept_quiet_is_not_started(command, monkeypatch, private):
    monkeypatch.setattr(ray, "init", start := Mock())
    monkeypatch.delattr(f"ray._private.{private}")
    assert "so it was not started; install" in command("mnist", "--ray", status=1).err
    start.assert_not_called()
    assert "RAY_worker_niceness" not in os.environ
