"""From a photo or a video to faces, and from a face to files and pictures."""
