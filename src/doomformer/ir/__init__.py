"""The tensor graph: the one form of a model, in floats or in integers.

An operator has its shape, its bounds, its NumPy evaluation and its cost side by side. Its lowering lives in
`doomformer.lowering`, and shares no arithmetic with the evaluation.
"""

from doomformer.ir.floats import Clip, Norm, Pointwise, Softmax
from doomformer.ir.graph import Node, Operator, Shape, State, TensorGraph
from doomformer.ir.linear import Affine, Conv, Dot, MatMul, Multiply, Sum
from doomformer.ir.moves import Assume, Cache, Constant, Input, Name, Reshape, Take, concatenate, stack
from doomformer.ir.nonlinear import Argmax, Max, Rescale, Scan, Staircase, Table
from doomformer.ir.windows import Window

__all__ = [
    "Affine",
    "Argmax",
    "Assume",
    "Cache",
    "Clip",
    "Constant",
    "Conv",
    "Dot",
    "Input",
    "MatMul",
    "Max",
    "Multiply",
    "Name",
    "Node",
    "Norm",
    "Operator",
    "Pointwise",
    "Rescale",
    "Reshape",
    "Scan",
    "Shape",
    "Softmax",
    "Staircase",
    "State",
    "Sum",
    "Table",
    "Take",
    "TensorGraph",
    "Window",
    "concatenate",
    "stack",
]
