"""What differs between devices: arrays, threads, conversion and the compile guard."""
