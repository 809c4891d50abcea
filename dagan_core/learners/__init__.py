"""Training the classifier, on the source as it is and on its augmented copies."""
