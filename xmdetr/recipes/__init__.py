"""One short function a command, which wires the rest together."""
