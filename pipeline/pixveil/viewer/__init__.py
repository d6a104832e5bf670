"""The page of `pixveil view` and `review`, and the local server behind it."""
