"""Loopback-only sandboxes, and the seam by which sockets and processes cross into them."""
