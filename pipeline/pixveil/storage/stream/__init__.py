"""Stream mode: covered video that carries its original in SEI, through any container."""
