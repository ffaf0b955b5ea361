"""Users' memories and votes: their accuracy, and their cost."""
