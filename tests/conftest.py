import os

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

# The runs that tests make are not the CI job's own result.
os.environ.pop("GITHUB_STEP_SUMMARY", None)
