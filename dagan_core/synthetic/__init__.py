"""Simulated tables, and gaps injected into real ones."""
