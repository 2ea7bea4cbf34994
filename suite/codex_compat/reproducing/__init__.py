"""From a failure that no written contract met to a short contract of its own, for `explore` and `replay`."""
