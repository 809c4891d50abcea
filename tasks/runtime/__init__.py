"""What every task stands on: the home, users' files, events, progress and errors."""
