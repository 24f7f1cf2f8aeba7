"""Data sets, all giving one `Sample`, and the crops that the networks take."""
