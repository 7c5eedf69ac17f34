//! What `--jobs` bounds: check runs and idle agents.
