"""Video, and the tracker that turns it into keypoints."""
