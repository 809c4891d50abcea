"""Cached stages, and the store that holds their results."""
