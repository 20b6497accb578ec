"""A running net whose maps are built again when a call needs other ones."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from doomformer.arrays import Ints
from doomformer.compiler.level import Level
from doomformer.compiler.stages import Layout, Options, build
from doomformer.compiler.tiles import Tiles
from doomformer.engine.game import Setup
from doomformer.errors import InputError
from doomformer.nets.net import Net
from doomformer.nets.patching.interventions import Interventions, listed
from doomformer.nets.patching.patched import Patched
from doomformer.nets.patching.sites import patchable
from doomformer.runtime.runner import Runner


class Recompiling(Runner):
    """The first intervention at a site rebuilds the map with gates there. Later ones only write to them."""

    def __init__(
        self,
        net: Net,
        layout: Layout,
        wad: Path | None = None,
        setup: Setup | None = None,
        options: Options | None = None,
    ) -> None:
        super().__init__(net, layout, wad, setup)
        self._options = options

    @property
    def level(self) -> Level:
        """The one map. Tiles that were chosen for speed make way for it, unless they hold some state."""
        with self._turn:
            options = self._options
            if (
                isinstance(self.layout, Tiles)
                and options
                and not (options.wants_one_map or self._checkpoint.state)
            ):
                self._options = replace(options, wants_one_map=True)
                if isinstance(layout := build(self._mapped, self._options), Level):
                    self._adopt(self._mapped, layout)
        return super().level

    def _rows(self, x: ArrayLike, interventions: Interventions) -> Ints:
        """The checked input of the map, which first gets any gates that it lacks."""
        checked, acts = self.net.check(x), listed(interventions)
        if not acts and self._mapped is self.net:
            return checked
        midway = self._checkpoint.state and patchable(self.net).position_of(np.atleast_2d(checked))[:1].any()
        patched = Patched.able_to(
            self._mapped if self._mapped is not self.net else Patched(self.net, {}), acts
        )
        rows = patched.rows(checked, acts)
        if patched is not self._mapped:
            if self._options is None:
                raise InputError(
                    "a given WAD or a spread net has no gates for interventions; use plain df.compile"
                )
            if midway:
                raise InputError(
                    "new gates need a new game, which has no earlier tokens; start at position 0"
                )
            self._adopt(patched, build(patched, self._options))
        return rows
