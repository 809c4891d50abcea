"""The imputer beside its peers."""
