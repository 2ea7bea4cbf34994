"""Installing, starting and controlling the software under test, as its profile says."""
