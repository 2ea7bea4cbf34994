"""What a run finds, as data: failures, results and reports."""
