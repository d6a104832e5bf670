"""What to hide, as data: boxes files, zones and covers. Knows no model."""
