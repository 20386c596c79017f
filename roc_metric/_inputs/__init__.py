"""From a user's batch to clean samples, with every check."""
