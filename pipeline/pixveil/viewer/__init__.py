"""The page of `pixveil view`, and the local server behind it: a thin client of the jobs."""
