"""How a target's gaps differ from the source's, and whether a new batch changes that."""
