"""Many different, fitting comments for one moment of a video or one post."""
