"""A net cannot be edited, or what is saved, what is run and what was compiled could differ."""

from typing import Any, ClassVar

from doomformer.arrays import freeze
from doomformer.errors import DoomformerError


class FrozenError(DoomformerError, AttributeError):
    pass


class Immutable:
    """Each public attribute is set once, and arrays are read-only in copies too."""

    editable: ClassVar[tuple[str, ...]] = ()
    """The attributes that no arithmetic depends on."""

    def __setattr__(self, name: str, value: object) -> None:
        if name in vars(self) and not name.startswith("_") and name not in self.editable:
            kind = type(self).__name__
            raise FrozenError(f"the {name} of a {kind} cannot be changed; make a new {kind}")
        super().__setattr__(name, value)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        freeze([value for name, value in attributes.items() if not name.startswith("_")])
