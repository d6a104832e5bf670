"""What differs between machines: files, locks, threads, child processes and typed-in text."""
