"""A net's reference, run a block ahead of the game."""

from collections import deque

from doomformer.arrays import Ints
from doomformer.circuit import Netlist
from doomformer.nets.net import Net, State, Values, join_batches


class Lookahead:
    """The `Rows` of a batch. The reference takes each first, so one that it refuses never reaches a game."""

    def __init__(self, net: Net, netlist: Netlist, rows: Ints, state: State) -> None:
        self._net, self._netlist, self._rows = net, netlist, rows
        self.refusal: Exception | None = None
        """Why the batch ended early."""
        self._waiting: deque[tuple[int, Values]] = deque()
        """Blocks that the game has yet to answer, each with its number of rows."""
        self._states = {0: state}
        """By the number of rows that led to them."""

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, block: slice) -> Ints:
        rows, state = self._rows[block], dict(self._states[block.start])
        try:
            values = self._net.evaluate_batch(rows, state)
        except Exception as refusal:
            if len(rows) > 1:
                return self[block.start : block.start + len(rows) // 2]
            self.refusal = refusal
            return rows[:0]
        self._waiting.append((len(rows), values))
        self._states[block.start + len(rows)] = state
        return self._netlist.input_digits(self._net.drive_batch(rows))

    def take(self, count: int) -> Values:
        """The named values of the next so many rows."""
        parts: list[Values] = []
        while count or not parts:
            rows, values = self._waiting.popleft()
            if rows > count:
                self._waiting.appendleft((rows - count, {name: own[count:] for name, own in values.items()}))
                rows, values = count, {name: own[:count] for name, own in values.items()}
            parts.append(values)
            count -= rows
        return join_batches(parts)

    def state_after(self, count: int) -> State:
        """The reference's, after the first so many rows. Earlier states are forgotten."""
        known = max(done for done in self._states if done <= count)
        self._states = {done: state for done, state in self._states.items() if done >= known}
        state = dict(self._states[known])
        if known < count and self._netlist.stateful:
            self._net.evaluate_batch(self._rows[known:count], state)
        return state
