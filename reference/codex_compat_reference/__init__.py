"""Reference subjects that meet every contract."""
