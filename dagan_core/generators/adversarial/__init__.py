"""Refining the generators against their critics."""
