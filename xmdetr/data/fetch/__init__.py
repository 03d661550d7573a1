"""Fetching the published data."""
