"""What people read: self-contained HTML, result tables, and timed glosses for other tools."""
