"""Evaluating models without target labels, and the gate that decides on promotion."""
