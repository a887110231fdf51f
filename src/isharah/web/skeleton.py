"""A layout as `static/skeleton.js` draws it."""

from isharah.core.keypoints import Layout


def edges_of(layout: Layout) -> list[tuple[int, int, str]]:
    """Two points and their part. A point on no edge is paired with itself, which draws a dot."""
    edges = layout.edges
    joined = {point for edge in edges for point in edge}
    dots = [(point, point) for point in range(len(layout)) if point not in joined]
    return [(a, b, layout.points[a][0]) for a, b in edges + dots]
