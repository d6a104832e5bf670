"""Records a live source as sealed segments that cite one another, and checks such recordings."""
