"""Reading and writing users' tables: model tables, logs and trial sheets."""
