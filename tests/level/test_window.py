"""The window, on a virtual display with real X key events."""

import os
import time

from vizdoom import GameVariable

import doomformer as df
from doomformer.engine import window

NET = df.MLP([[[1, 0], [0, 1]]], [[0, 0]], [[1]], signed_input=False)


def test_a_person_walks_over_a_pad_and_quits_and_no_stall_skips_a_tic(xdotool):
    def world(w):
        w.start(64, -200, 0)
        w.pad((128, -232, 192, -168), 1, toggle=True)

    with df.compile(NET, world=world, setup=df.window) as brain:
        for tic, values in enumerate(brain.play()):
            if tic == 2:
                xdotool("keydown", "w")
                time.sleep(0.2)
            if values["y"].tolist() == [0, 1]:
                xdotool("keyup", "w", "key", "Escape")
            assert tic < 100
        assert values["y"].tolist() == [0, 1]


def test_a_number_picks_a_weapon_and_tab_swaps_the_view_for_the_map(xdotool, monkeypatch):
    shown = []
    monkeypatch.setattr(window._Screen, "show", lambda _, pixels: shown.append(pixels.tobytes()))
    with df.compile(NET, world=lambda w: None, setup=df.window) as brain:
        for tic, _ in enumerate(brain.play()):
            doom = brain.session.game.doom
            if tic == 2:
                assert shown[-1] == doom.get_state().screen_buffer.tobytes()
                xdotool("key", "1", "key", "Tab")
            if doom.get_game_variable(GameVariable.SELECTED_WEAPON) == 1:
                break
            assert tic < 100
        assert shown[-1] == doom.get_state().automap_buffer.tobytes() != shown[2]
        assert any(shown[-1])


def test_play_starts_again_after_a_death(xdotool, command, monkeypatch):
    def world(w):
        w.follow(df.acs.timer() > 8, on=lambda script: script.special(df.acs.Special.THING_DAMAGE, 0, 1000))

    def ask_again(screen, died, ask=window._Screen.ask_again):
        deaths.append(died)
        xdotool("key", "Escape" if len(deaths) > 1 else "space")
        return ask(screen, died)

    deaths = []
    monkeypatch.setattr(window._Screen, "ask_again", ask_again)
    assert command("play", df.compile(NET, world=world).wad, "--json").json["tics"] >= 2 * 8
    assert deaths == [True, True]


def test_play_names_what_is_missing(command, monkeypatch, tmp_path):
    wad = df.compile(NET).wad
    assert "cannot read" in command("play", tmp_path / "none.wad", status=1).err
    assert "is not a program" in command("play", wad, "--port", tmp_path, status=1).err
    if os.uname().sysname == "Linux":
        monkeypatch.delenv("DISPLAY", raising=False)
        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        assert "no display" in command("play", wad, status=1).err


def test_play_hands_the_map_to_a_port(command, tmp_path):
    port, wad = tmp_path / "port", df.compile(NET).wad
    port.write_text(f'#!/bin/sh\necho "$@" >{tmp_path}/arguments\n')
    port.chmod(0o700)
    command("play", wad, "--port", port)
    assert (tmp_path / "arguments").read_text().endswith(f"freedoom2.wad -file {wad} +map MAP01\n")
