"""Playing one story against a subject and judging it. Nothing here knows pytest."""
