"""The first stage: read the source, check each batch against it, and join the accepted batches."""
