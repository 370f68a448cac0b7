"""A trial's SQLite file, and the trial's current state as replayed from the file's rows."""
