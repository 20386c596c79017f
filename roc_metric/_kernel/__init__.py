"""From samples to a table of counts."""
