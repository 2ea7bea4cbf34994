"""A gateway as the subject: its route, its switch, its catalog and its trace."""
