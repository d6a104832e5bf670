"""Shows the detector upright people, however the camera is mounted."""
