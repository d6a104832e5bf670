"""The `sealed` mode: a covered copy that plays anywhere, with the original file inside."""
