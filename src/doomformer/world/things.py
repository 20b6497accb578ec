"""The stock things that a world can place, by their numbers in the editors."""

PLAYER_TID = 1
"""A world gives it to the marine."""

MONSTERS = {
    "zombie": 3004,
    "sergeant": 9,
    "chaingunner": 65,
    "imp": 3001,
    "demon": 3002,
    "spectre": 58,
    "lost soul": 3006,
    "cacodemon": 3005,
    "hell knight": 69,
    "baron": 3003,
    "revenant": 66,
    "mancubus": 67,
    "cyberdemon": 16,
}
THINGS = {
    **MONSTERS,
    # Pickups
    "chainsaw": 2005,
    "shotgun": 2001,
    "super shotgun": 82,
    "chaingun": 2002,
    "rocket launcher": 2003,
    "plasma rifle": 2004,
    "bfg": 2006,
    "bullets": 2048,
    "shells": 2049,
    "rockets": 2046,
    "cells": 17,
    "medikit": 2012,
    "soulsphere": 2013,
    "invulnerability": 2022,
    "armor": 2018,
    "blue key": 5,
    "yellow key": 6,
    "red key": 13,
    # Furniture
    "barrel": 2035,
    "lamp": 2028,
    "tall lamp": 85,
    "short lamp": 86,
    "column": 48,
    "torch": 46,
    # Unseen
    "spot": 9001,
    "camera": 9025,
}
