"""The harnesses of programs/, built in each way, and what campaigns on them leave."""
import json

from tests.support.campaigns import write_seeds

PROGRAMS = "tests/harness/programs/"
# The compiler, its flags, and the name of what it makes.
BUILDS = {
    "libfuzzer": ("clang", "-fsanitize=fuzzer", "fuzzer"),
    "stripped": ("clang", "-fsanitize=fuzzer -s", "fuzzer"),
    "asan": ("clang", "-g -fsanitize=fuzzer,address", "fuzzer"),
    "msan": ("clang", "-fsanitize=fuzzer,memory", "fuzzer"),
    "afl": ("afl-clang-fast", "-fsanitize=fuzzer", "fuzzer"),
    "library": ("clang", "-shared -fPIC", "fuzzer.so"),
    "asan-library": ("clang", "-shared -fPIC -fsanitize=fuzzer-no-link,address", "fuzzer.so"),
    "gcc-asan-library": ("gcc", "-shared -fPIC -fsanitize=address", "fuzzer.so"),
}
# A campaign that is to find something ends long before this.
UNTIL_CRASH = ["--until-crash", "-E", 3000000, "-s", 1]


def make(build, source, kind, *flags):
    compiler, usual, name = BUILDS[kind]
    return build(PROGRAMS + source, "-O1", *usual.split(), *flags, compiler=compiler, name=name)


def fuzz(slime, seeds, *words, **options):
    """Run a campaign, and return its instance's folder and all that it printed."""
    given = ["-i", write_seeds(slime.directory / "seeds", *seeds)] if seeds else []
    done = slime(*given, "-o", "out", *words, **options)
    return slime.directory / "out/default", done.stdout + done.stderr


def bugs(instance):
    """Each bug's report, with its input under "input"."""
    return [json.loads(path.read_text()) | {"input": (path.parent / "input").read_bytes()}
            for path in instance.glob("bugs/*/report.json")]


def run_once(slime, content, *words, **options):
    """The report of `slime-pt run`."""
    (slime.directory / "one").write_bytes(content)
    done = slime("run", "--json", "one", *words, check=None, **options)
    assert done.returncode in (0, 2), done.stderr
    return json.loads(done.stdout)
