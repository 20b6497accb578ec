"""Write the engine's scripts in Python and get their bytecode, with no compiler.

    module = acs.Module()
    script = module.script(kind=acs.ENTER)
    with script.count(3) as second:
        script.log("second ", second, ": x = ", acs.get_actor_x(0) >> 16)
        script.delay(35)
    behavior = module.assemble()

A builtin only makes an expression: it runs where a statement uses it, such as `script.do(...)`.
A TID of 0 is the activator. Positions and heights are in fixed point; so are angles, with 1.0 a full turn.
"""

from doomformer.errors import InputError
from doomformer.wad.expressions import Array as Array
from doomformer.wad.expressions import Char as Char
from doomformer.wad.expressions import Expr as Expr
from doomformer.wad.expressions import Extension, Function, Procedure, printed, push
from doomformer.wad.expressions import Hex as Hex
from doomformer.wad.expressions import Part as Part
from doomformer.wad.expressions import Text as Text
from doomformer.wad.expressions import Value as Value
from doomformer.wad.expressions import Variable as Variable
from doomformer.wad.expressions import fixed as fixed
from doomformer.wad.opcodes import Op
from doomformer.wad.scripts import MAX_ARGUMENTS, ScriptKind
from doomformer.wad.scripts import Module as Module
from doomformer.wad.scripts import Script as Script
from doomformer.wad.specials import Special as Special

OPEN, ENTER, DEATH = ScriptKind.OPEN, ScriptKind.ENTER, ScriptKind.DEATH

AAPTR_TARGET, AAPTR_MASTER, AAPTR_TRACER, AAPTR_PLAYER1 = 0x2, 0x4, 0x8, 0x40
APROP_HEALTH, APROP_SPEED = 0, 1
INPUT_OLDBUTTONS, INPUT_BUTTONS = 0, 1
BT_ATTACK, BT_USE = 1, 2

# Actors
get_actor_x = Function(196, "tid")
get_actor_y = Function(197, "tid")
get_actor_z = Function(198, "tid")
get_actor_floor_z = Function(259, "tid")
get_actor_angle = Function(260, "tid")
set_actor_angle = Procedure(276, "tid angle")
get_actor_pitch = Function(331, "tid")
set_actor_pitch = Procedure(332, "tid pitch")
set_actor_position = Function(283, "tid x y z fog=0")
set_actor_velocity = Extension(23, "tid x y z add=0 bob=0")
get_actor_velocity_z = Extension(11, "tid")
get_actor_property = Function(246, "tid property")
set_actor_property = Procedure(245, "tid property value")
activator_tid = Function(248)
set_activator = Extension(12, "tid pointer=0")
set_pointer = Extension(38, "slot tid")
check_sight = Extension(35, "source target flags=0")
thing_count = Function(59, "type tid")
spawn = Function(149, "class x y z tid=0 angle=0")
clear_inventory = Procedure(142)
give_inventory = Procedure(143, "item amount")
take_inventory = Procedure(145, "item amount")
set_weapon = Function(224, "weapon")
check_inventory = Function(147, "item")
get_player_input = Function(347, "player input")

# The level
timer = Function(93)
get_level_info = Function(265, "what")
get_sector_floor_z = Function(261, "tag x=0 y=0")
get_sector_ceiling_z = Function(262, "tag x=0 y=0")
get_sector_light_level = Function(281, "tag")
change_floor = Procedure(65, "tag texture")
set_line_texture = Procedure(97, "line side position texture")
ambient_sound = Procedure(95, "sound volume=127")

# The screen
set_font = Procedure(165, "font")
set_hud_size = Procedure(254, "width height over_status_bar=1")
set_camera_to_texture = Procedure(269, "tid texture fov")
start_translation = Procedure(199, "number")
translate_to_ramp = Procedure(362, "first last dark_red dark_green dark_blue red green blue")
end_translation = Procedure(202)

# Settings, text and numbers
get_cvar = Function(255, "name")
get_cvar_string = Extension(56, "name")
get_char = Extension(15, "string index")
str_len = Function(253, "string")
random = Function(57, "lowest highest")
sin = Function(220, "angle")
cos = Function(221, "angle")
fixed_mul = Function(136, "a b")
fixed_div = Function(137, "a b")
vector_angle = Function(222, "x y")
vector_length = Extension(50, "x y")


def execute_with_result(script: Script | Value, *args: Value) -> Expr:
    """Run a script at once, with the same activator. The value is what it gave to `stop`."""
    if len(args) > MAX_ARGUMENTS:
        raise InputError(f"a script takes up to {MAX_ARGUMENTS} arguments, not {len(args)}; use an array")
    number = script.number if isinstance(script, Script) else script
    padding = [0] * (MAX_ARGUMENTS - len(args))
    return Expr(*push(number, *args, *padding), Op.LSPEC5_RESULT, Special.ACS_EXECUTE_WITH_RESULT)


def string(*parts: Part) -> Expr:
    """The parts as one string, made in the game."""
    return Expr(Op.BEGIN_PRINT, *printed(*parts), Op.SAVE_STRING)
