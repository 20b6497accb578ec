from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import doomformer as df
from doomformer.circuit import ops
from doomformer.circuit.pipeline import pipeline
from doomformer.circuit.validation import validate, validate_built
from doomformer.verify.fuzz.cases import Case
from doomformer.verify.fuzz.kinds import KINDS


@given(
    st.sampled_from(list(KINDS)),
    st.integers(0, 999),
    st.integers(0, 3),
    st.sampled_from(["lines", "conveyors"]),
)
def test_the_netlist_is_valid_after_each_pass(kind, index, opt, weights):
    Case(kind, 0, index, opt).draw()[1].lower(circuit := df.Circuit(opt, weights))
    netlist, _, claims = circuit.draft()
    validate(netlist, claims)
    for rewrite in [*circuit.passes(), pipeline]:
        validate_built(netlist := rewrite(netlist))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda netlist: {"rest": netlist.rest + 1}, "at rest"),
        (lambda netlist: {"hi": netlist.lo}, "outside its source's lane"),
        (lambda netlist: {"steps": netlist.steps.pick(slice(None, None, -1))}, "not merged"),
        (lambda netlist: {"steps": netlist.steps._replace(dst=netlist.steps.src)}, "into an input"),
    ],
)
def test_a_broken_netlist_is_told_apart(change, message):
    netlist = df.load("mnist").netlist()
    with pytest.raises(df.InputError, match=message):
        validate_built(replace(netlist, **change(netlist)))


def test_building_on_a_signal_leaves_it_as_it_was():
    x = df.Circuit().input("x", 4, 0, 3) @ np.arange(8).reshape(4, 2)
    before = x.weights.toarray(), x.doll.copy(), x.lo.copy(), x.hi.copy()
    for build in ops.relu, ops.hold, ops.largest, lambda x: ops.product(x, x):
        build(x)
    np.testing.assert_equal((x.weights.toarray()[:, : before[0].shape[1]], x.doll, x.lo, x.hi), before)
