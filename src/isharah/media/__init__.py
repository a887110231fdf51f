"""Video files, frames, movement, and the tracker that turns video into keypoints."""
