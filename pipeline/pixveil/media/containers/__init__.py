"""The structure of PNG, JPEG, MP4 and Matroska files, below their codecs."""
