"""Work that goes on while people use the studio: previews, keypoints, suggested cuts and the checking model."""
