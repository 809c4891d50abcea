"""The stages of `dagan impute`."""
