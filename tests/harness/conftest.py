from tests.forkserver.confined.box import box  # noqa: F401 (a fixture)
