"""Face detectors and landmarkers, behind one protocol."""
