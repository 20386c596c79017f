"""From the samples of one rank or of all to what the user gets."""
