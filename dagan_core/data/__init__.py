"""The source, the targets and the augmented source, as the stages see them."""
