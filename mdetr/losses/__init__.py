"""Losses as sums; whoever knows the whole batch divides them."""
