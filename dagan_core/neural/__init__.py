"""The torch parts that generators, classifiers and imputers share."""
