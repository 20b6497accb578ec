"""A run's outputs as its user wants them: in the model's units, with classes, and judged against labels."""

import csv
import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from doomformer.arrays import Ints
from doomformer.errors import InputError
from doomformer.ir.graph import Array, Shape
from doomformer.nets.columns import Frame, listed
from doomformer.nets.converted import Converted
from doomformer.nets.encoding import key_of
from doomformer.nets.net import Net
from doomformer.runtime.header import NUMBER
from doomformer.runtime.words import category_reader


def shown(net: Net, y: Ints) -> dict[str, Any]:
    """A batch's "outputs" and, if the net has "class_names", its "classes"."""
    if not isinstance(net, Converted):
        return {"outputs": y}
    outputs = net.decode(y)
    if not net.class_names:
        return {"outputs": outputs}
    outputs = np.exp(outputs) if net.link.name == "log_softmax" and not net.argmax else outputs
    return {"outputs": outputs, "classes": net.decode_classes(y), "class_names": net.class_names}


def notes(net: Net, y: Ints) -> dict[str, Any]:
    """What a record holds of one input beside `y`."""
    own = shown(net, y[None]) if isinstance(net, Converted) else {}
    names = {"classes": "class", "outputs": "outputs"}
    return {name: own[key].tolist()[0] for key, name in names.items() if key in own}


def as_csv(
    outputs: Array, classes: Array | None = None, class_names: Sequence[Any] = (), header: bool = False
) -> str:
    outputs = outputs.reshape(len(outputs), -1)
    chosen = np.empty((len(outputs), 0)) if classes is None else classes.reshape(len(outputs), -1)
    width, text = outputs.shape[1], io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    if header:
        titles = class_names if len(class_names) == width else [f"y{at}" for at in range(width)]
        writer.writerow(map(_inert, ["class"] * chosen.shape[1] + list(titles)))
    writer.writerows(
        [*map(_inert, names), *row] for names, row in zip(chosen.tolist(), outputs.tolist(), strict=True)
    )
    return text.getvalue()


def _inert(cell: Any) -> Any:
    """A spreadsheet takes text that starts so for a formula, unless an apostrophe comes first."""
    is_live = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) and not NUMBER.fullmatch(cell)
    return f"'{cell}" if is_live else cell


def judge(net: Net, table: Frame, shape: Shape) -> Callable[[Ints], dict[str, Any]]:
    """Checks the labels now, and compares a batch's outputs with them later.

    Of several outputs the largest is the class. A single one is the label itself, unless it is a score.
    """
    converted, outputs = net if isinstance(net, Converted) else None, math.prod(shape)
    if converted and converted.link.classes < outputs:
        raise InputError("this net gives several answers for an input, and a label is one; leave out --label")
    chooses = outputs > 1 or bool(converted and converted.cut is not None)
    names = (converted and converted.class_names) or range(max(outputs, 2) * chooses)
    keys = list(map(key_of, names))
    # Classes with words for names also answer to their numbers.
    are_words = all(isinstance(key, str) and not NUMBER.fullmatch(key) for key in keys)
    answers = {float(at): at for at in range(len(keys) * are_words)} | {
        key: at for at, key in enumerate(keys)
    }
    read, truth = category_reader(answers), list[float]()
    for line, label in zip(table.lines, table.labels, strict=True):
        if not (read(label) in answers if chooses else NUMBER.fullmatch(label.strip())):
            remedy = f"the net's classes are {listed(list(map(str, names)))}" if chooses else "give a number"
            raise InputError(f"line {line} has the label {label[:30]!r}; {remedy}")
        truth.append(answers[read(label)] if chooses else float(label.replace(",", ".")))

    def verdict(y: Ints) -> dict[str, Any]:
        if converted and not chooses:
            return {"rms_error": float(np.sqrt(np.mean((converted.decode(y).ravel() - truth) ** 2)))}
        if converted:
            got = converted.replaced(class_names=()).decode_classes(y)
        else:
            got = y.reshape(len(y), -1).argmax(1) if chooses else y.ravel()
        return {"correct": int(np.sum(got == truth)), "accuracy": float(np.mean(got == truth))}

    return verdict
