"""ICT-FaceKit, a face model made from scans, carried over to the embedded head's mesh."""
