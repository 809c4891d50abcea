"""The folder where sites drop batches: what is in it, and whether that calls for retraining."""
