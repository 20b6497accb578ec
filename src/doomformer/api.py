"""The public names. `import doomformer as df` gives each of them as `df.name`."""

from doomformer import interpret
from doomformer.arrays import Floats, Ints
from doomformer.circuit import Circuit, Signal, ops
from doomformer.engine.window import window
from doomformer.errors import DoomformerError, EngineError, GameOver, InputError, MismatchError, RangeError
from doomformer.exhibits.desk import build
from doomformer.film.footage import Film
from doomformer.film.montage import Montage
from doomformer.nets.backprop import Backprop
from doomformer.nets.converted import Converted
from doomformer.nets.custom import CircuitNet
from doomformer.nets.ensemble import Ensemble
from doomformer.nets.graph import Graph, with_argmax
from doomformer.nets.layers import Conv1d, Conv2d, Dense, MaxPool, Scan, Staircase
from doomformer.nets.loading import available_models, load
from doomformer.nets.machines.assembly import assemble_counter, assemble_subleq
from doomformer.nets.machines.counter import CounterMachine
from doomformer.nets.machines.subleq import Subleq
from doomformer.nets.mlp import MLP
from doomformer.nets.net import Net
from doomformer.nets.patching import interventions as intervene
from doomformer.nets.patching.patched import Patched
from doomformer.nets.perceptron import Perceptron
from doomformer.nets.spiking import SpikingNet
from doomformer.nets.transformer import Transformer, Vocabulary, Writer
from doomformer.parallel.many import run_many
from doomformer.parallel.spread import spread
from doomformer.quantize import qat
from doomformer.runtime.agent import Agent, Decision
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.runtime.pilot import Pilot
from doomformer.runtime.readout import ReadoutOnly
from doomformer.runtime.selftest import SelfTest
from doomformer.runtime.sizing import convert, plan
from doomformer.verify.coverage import coverage
from doomformer.verify.extraction import extract
from doomformer.verify.lint import lint
from doomformer.wad import acs
from doomformer.wad.plan import Edge
from doomformer.world import actuators as act
from doomformer.world import sensors as sense
from doomformer.world.actions import Bars, Door, Lift, Light, Run, Shove, Show
from doomformer.world.world import World

__all__ = [
    "MLP",
    "Agent",
    "Backprop",
    "Bars",
    "Brain",
    "Circuit",
    "CircuitNet",
    "Conv1d",
    "Conv2d",
    "Converted",
    "CounterMachine",
    "Decision",
    "Dense",
    "DoomformerError",
    "Door",
    "Edge",
    "EngineError",
    "Ensemble",
    "Film",
    "Floats",
    "GameOver",
    "Graph",
    "InputError",
    "Ints",
    "Lift",
    "Light",
    "MaxPool",
    "MismatchError",
    "Montage",
    "Net",
    "Patched",
    "Perceptron",
    "Pilot",
    "RangeError",
    "ReadoutOnly",
    "Run",
    "Scan",
    "SelfTest",
    "Shove",
    "Show",
    "Signal",
    "SpikingNet",
    "Staircase",
    "Subleq",
    "Transformer",
    "Vocabulary",
    "World",
    "Writer",
    "acs",
    "act",
    "assemble_counter",
    "assemble_subleq",
    "available_models",
    "build",
    "compile",
    "convert",
    "coverage",
    "extract",
    "interpret",
    "intervene",
    "lint",
    "load",
    "ops",
    "plan",
    "qat",
    "run_many",
    "sense",
    "spread",
    "window",
    "with_argmax",
]
