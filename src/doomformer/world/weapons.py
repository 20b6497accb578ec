"""Weapons that a script can fire. No script can press a key, so these also answer to an item, TRIGGER.

Each is a stock weapon, with its damage, ammunition and pace.
"""

from typing import NamedTuple

TRIGGER = "AgentTrigger"


class Weapon(NamedTuple):
    stock: str
    ammo: str
    sprite: str
    shot: tuple[str, ...]
    """Its frames, each with its tics and any action."""

    @property
    def name(self) -> str:
        return f"Agent{self.stock}"

    def definition(self) -> str:
        ready = "A 0 A_JumpIfNoAmmo(2)", f'A 0 A_JumpIfInventory("{TRIGGER}", 1, "Fire")', "A 1 A_WeaponReady"
        waiting, firing = ("".join(f"{self.sprite} {frame}\n" for frame in run) for run in (ready, self.shot))
        states = f"Ready:\n{waiting}Loop\nFire:\n{firing}Goto Ready\n"
        return f"Actor {self.name} : {self.stock}\n{{\nStates\n{{\n{states}}}\n}}\n"


WEAPONS = {
    "pistol": Weapon("Pistol", "Clip", "PISG", ("A 4", "B 6 A_FirePistol", "C 4")),
    "shotgun": Weapon("Shotgun", "Shell", "SHTG", ("A 3", "A 7 A_FireShotgun", "BC 5", "D 4", "CB 5", "A 3")),
    "chaingun": Weapon("Chaingun", "Clip", "CHGG", ("AB 4 A_FireCGun",)),
}
DECORATE = "".join(
    [f"Actor {TRIGGER} : Inventory {{}}\n", *map(Weapon.definition, WEAPONS.values())]
).encode()
