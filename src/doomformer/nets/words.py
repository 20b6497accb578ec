"""State that is too wide to be copied count by count."""

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.circuit import BASE, Circuit, Signal, ops


class Words:
    """Numbers of `bits` bits as a last axis of digits, lowest first. Short lanes make copies cheap."""

    def __init__(self, bits: int, signed: bool) -> None:
        self.lo = -(2 ** (bits - 1)) if signed else 0
        self.hi = self.lo + 2**bits - 1
        self.places: Ints = BASE ** np.arange(max(1, (bits + 3) // 5))
        self.digit_lo, self.digit_hi = self.split(self.lo), self.split(self.hi)

    def split(self, values: ArrayLike) -> Ints:
        digits: Ints = np.expand_dims(values, -1) // self.places
        digits[..., :-1] %= BASE
        return digits

    def register(self, circuit: Circuit, name: str, initial: Ints) -> Signal:
        digits = self.split(initial)
        return circuit.register(name, digits.shape, self.digit_lo, self.digit_hi, digits)

    def proved(self, digits: Signal) -> Signal:
        """Digits that the caller knows to be those of a word."""
        return digits.assume(self.digit_lo, self.digit_hi)

    def carried(self, sums: Signal) -> Signal:
        """The digits of the same number as these sums of digits. The top one takes any overflow."""
        digits, column = [], sums[..., 0]
        for place in range(1, self.places.size):
            digits.append(ops.table(column, lambda values: values % BASE))
            column = sums[..., place] + ops.floor_divide(column, BASE)
        return ops.stack([*digits, ops.hold(column)], -1)
