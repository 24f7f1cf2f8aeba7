"""The endings of video files, apart from the decoder, which is slow to import."""

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".mjpg", ".mjpeg")
