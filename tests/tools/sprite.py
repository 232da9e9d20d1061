"""The example of `make demo`. From its seed, a campaign finds the bug within a second."""
from tests.support.commands import BUILD, ROOT

SPRITE = BUILD / "examples/sprite"
SPRITE_SEEDS = ROOT / "examples/seeds"
