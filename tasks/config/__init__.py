"""A run's settings, and the config file."""
