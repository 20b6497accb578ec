"""One batch in many games, on this machine or on a cluster."""
