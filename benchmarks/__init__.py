"""Speed, memory and transfer, measured through the real commands."""
