"""Crash reports, of one input and of a campaign."""
import json


def report_on(slime, text, *command, flags=(), env=None):
    (slime.directory / "input").write_text(text)
    done = slime("run", "--json", "-t", 60000, *flags, "input", "--", *command, check=None, env=env)
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["outcome"] == "exit" else 2)
    return result


def load_bugs(slime):
    return {path.parent: json.loads(path.read_text())
            for path in slime.directory.glob("slime-out/default/bugs/*/report.json")}


def write_seeds(slime, *texts):
    (slime.directory / "seeds").mkdir()
    for number, text in enumerate(texts):
        (slime.directory / f"seeds/{number}").write_text(text)
