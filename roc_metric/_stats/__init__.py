"""Numbers that are read off a table of counts."""
