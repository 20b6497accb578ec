"""Three weights make the marine a turret: he turns to the nearest monster and fires."""

import doomformer as df


def yard(world: df.World) -> None:
    world.room((0, -1100, 768, -332), ceiling_texture="F_SKY1", floor_texture="GRASS1", wall="STONE2")
    world.start(384, -716)
    for x, y in (80, -420), (700, -600), (300, -1040):
        world.thing("imp", x, y)


bearing = df.sense.bearing()  # in degrees to his left
# The thresholds -3 and 4 make it 0 to his right, 1 ahead and 2 to his left.
net = df.MLP([[[-2], [0], [2]]], [[1, 0, -3]], [[-3, 4]], signed_input=False)
actuators = [df.act.Turn(-6), df.act.Fire("shotgun"), df.act.Turn(6)]

with df.Agent(net, [bearing], actuators, yard, notes=[df.sense.monsters(), df.sense.health()]) as agent:
    for tic, decision in enumerate(agent.run(35 * 30)):
        if not decision.sensed["monsters"]:
            print(f"all dead after {tic / 35:.1f} s; health {decision.sensed['health']}")
            break
