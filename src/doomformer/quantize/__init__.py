"""From a float tensor graph to an integer one."""
