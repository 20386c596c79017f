"""Bringing the ranks' samples together."""
