"""From a net to its maps, and what those will take. Nothing here runs a game."""
