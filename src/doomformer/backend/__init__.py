"""From a netlist to the things, lines and sectors of its arena."""
