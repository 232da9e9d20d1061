"""The manual's own commands."""
import os
import re

from tests.support.commands import ROOT, require, run


def test_the_first_campaign_as_an_ordinary_user(user_slime):
    require("gdb")
    page = (ROOT / "docs/first-campaign.md").read_text()
    user_slime.adopt(ROOT / "examples")
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S))
    done = run("bash", "-e", "-c", script, **user_slime.options,
               env={"PATH": f"{user_slime.path.parent}:{os.environ['PATH']}",
                    "TMPDIR": str(user_slime.directory)})
    assert done.stdout.count("Crash: segv-read in sprite+0x") == 2
    assert done.stdout.count("exit status 2") == 2 and re.search("R +U +N +S", done.stdout)
    assert "Crash: segv-read in read_runs" in done.stdout
    assert re.search(r"\(gdb\) #0 .*read_runs", done.stdout)
    assert re.findall("^(pass|fail) ", done.stdout, re.M) == ["fail", "pass"]
    assert "Fixed     1 bug" in done.stdout
