"""The one inference loop, answers, and the ways to show them."""
