"""The runs of a study, with their statistics, tables and figures."""
