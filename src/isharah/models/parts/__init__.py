"""What the paper's recognisers are put together from.

These parts work on packed clips: [frames, channels, height, width] holds one clip's frames after
another's, in channels-last order, beside a list of the clips' lengths. No padding is ever computed or
counted by a norm, and nothing passes from one clip to the next. A vector has height and width 1.
"""
