"""The network, one stage a module."""
