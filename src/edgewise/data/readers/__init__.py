"""From files and data frames to `Data`. `ew.read` is the way in."""
