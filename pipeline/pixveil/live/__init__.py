"""Records a live source as a chain of sealed segments, and checks such chains."""
