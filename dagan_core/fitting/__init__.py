"""Tools for fitting that the classifier, the generators and the imputer share."""
