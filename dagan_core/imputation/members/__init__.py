"""The models that an imputer blends."""
