"""The cache of what searches of video files have found."""
