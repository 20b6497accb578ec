"""Programs run on the two machines, from their text to their result."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from doomformer.arrays import Ints
from doomformer.circuit.builder import Weights
from doomformer.errors import InputError, RangeError
from doomformer.nets.machines.assembly import SubleqProgram, assemble_counter, assemble_subleq
from doomformer.nets.machines.counter import MAX_TAPE, CounterMachine, Interpreter, Op
from doomformer.nets.machines.status import Status
from doomformer.nets.machines.subleq import STEP, Subleq
from doomformer.runtime.brain import Brain
from doomformer.runtime.compiling import compile
from doomformer.runtime.readout import ReadoutOnly
from doomformer.verify.fuzz.dice import Dice
from doomformer.verify.fuzz.machines import subleq_program

PROGRAMS = Path(__file__).with_name("programs")
MAX_BYTES = 1 << 20
RANDOM_STEPS = 40
_COAST = 1000

Progress = Callable[[Sequence[Any]], Iterable[Any]]


@dataclass(frozen=True)
class Run:
    program: str
    result: int | list[int] | dict[str, int] | None
    """None unless the machine halted."""
    status: str
    """halted, overflow, bad address or step limit."""
    pc: int
    steps: int
    tics: int
    exact: int
    """Steps after which every doll was read and found right."""


@dataclass(frozen=True)
class Listing:
    command: str
    description: str


def shipped(machine: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted(PROGRAMS.glob(f"*.{machine}"))}


def listings() -> Iterator[Listing]:
    for machine in "counter", "subleq":
        for name in shipped(machine):
            text = source(name, machine)
            if machine == "counter":
                program = assemble_counter(text)
                command = " ".join([name, *map(str.upper, program.counters[: program.inputs])])
            else:
                command = f"subleq {name}"
            yield Listing(command, text.splitlines()[0].removeprefix("# "))


def source(name: str, machine: str) -> str:
    """A shipped program by its name, or else a file."""
    path = shipped(machine).get(name, Path(name))
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read {name}: {error.strerror}; give a file or one of {', '.join(shipped(machine))}"
        ) from error
    if "\0" in text:
        raise InputError(f"{name} is not UTF-8 text; save it as that")
    if len(text) > MAX_BYTES:
        raise RangeError(f"{name} is over {MAX_BYTES >> 20} MB, more than any program that fits the machine")
    return text


def run_counter(
    name: str,
    arguments: Sequence[int],
    *,
    bits: int,
    max_steps: int,
    blind: bool,
    opt: int,
    weights: Weights,
    progress: Progress = iter,
) -> Run:
    """Python only watches. A rehearsal in the interpreter says how long a tape to build, and when to look."""
    program = assemble_counter(source(name, "counter"))
    rehearsal, steps = _rehearsed(program.machine(arguments, bits, MAX_TAPE), max_steps)
    machine = program.machine(arguments, bits, len(rehearsal.tape))
    with compile(machine, opt, weights=weights, mode="map") as brain, ReadoutOnly(brain) as spectator:
        start = brain.session.game.tic
        if blind:
            for done in progress(range(0, steps - 1, _COAST)):
                spectator.coast(min(_COAST, steps - 1 - done))
        for _ in progress(range(1 if blind else steps)):
            values = spectator.watch()
        tics = brain.session.game.tic - start

    counters = dict(zip(program.counters, values["y"].tolist(), strict=False))
    prints = any(instruction.op == Op.PRINT for instruction in program.instructions)
    result = counters[program.result] if program.result else values["tape"].tolist() if prints else counters
    return _run(name, result, values["status"], values["pc"], steps, tics, brain.info.passes)


def _rehearsed(machine: CounterMachine, max_steps: int) -> tuple[Interpreter, int]:
    interpreter, steps = Interpreter(machine), 0
    while interpreter.status == Status.RUNNING and steps < max_steps:
        interpreter.step()
        steps += 1
    return interpreter, steps


def subleq_programs(names: Sequence[str]) -> list[tuple[str, SubleqProgram]]:
    """The name `all` stands for the shipped ones."""
    every = [one for name in names for one in (shipped("subleq") if name == "all" else [name])]
    return [(name, assemble_subleq(source(name, "subleq"))) for name in every]


def random_programs(machine: Subleq, count: int, seed: int) -> list[tuple[str, SubleqProgram]]:
    drawn = (subleq_program(Dice([seed, index], edge=False), machine) for index in range(count))
    return [
        (f"random {index}", SubleqProgram(words.tolist(), range(words.size)))
        for index, words in enumerate(drawn)
    ]


def run_subleq(
    machine: Subleq,
    programs: Sequence[tuple[str, SubleqProgram]],
    *,
    max_steps: int,
    opt: int,
    weights: Weights,
    progress: Progress = iter,
) -> list[Run]:
    """One after another, in one game. Each is stored over what the last one left."""
    for _, program in programs:
        machine.loading(program.words)
    runs, memory = [], machine.reference(STEP)["y"]
    with compile(machine, opt, weights=weights, mode="map") as brain:
        for name, program in progress(programs):
            brain(machine.loading(program.words, memory))
            run, memory = _run_stored(brain, name, program.result, max_steps)
            runs.append(run)
    return runs


def _run_stored(brain: Brain, name: str, cells: range, max_steps: int) -> tuple[Run, Ints]:
    start, earlier = brain.info.all_tics, brain.info.passes
    values, steps = brain.step(STEP), 1
    while values["status"] == Status.RUNNING and steps < max_steps:
        values, steps = brain.step(STEP), steps + 1
    words, tics = values["y"][cells].tolist(), brain.info.all_tics - start
    result = words[0] if len(words) == 1 else words
    exact = brain.info.passes - earlier
    return _run(name, result, values["status"], values["pc"], steps, tics, exact), values["y"]


def _run(name: str, result: Any, latch: Ints, pc: Ints, steps: int, tics: int, exact: int) -> Run:
    status = Status(int(latch))
    words = "step limit" if status == Status.RUNNING else status.name.lower().replace("_", " ")
    return Run(name, result if status == Status.HALTED else None, words, int(pc), steps, tics, exact)
