"""What stands around the arena: rooms, controls, displays, sensors and actuators."""
