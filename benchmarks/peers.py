"""Running and timing commands. KenLM, OpenGrm NGram and GNU time must be on the PATH."""

import re
import subprocess
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple


class Run(NamedTuple):
    """The wall time and peak memory of one or more commands, and the output of the last."""

    seconds: float
    mebibytes: float
    output: str

    def chain(self, other: Run) -> Run:
        """Combine this run with one that followed it."""
        return Run(self.seconds + other.seconds, max(self.mebibytes, other.mebibytes), other.output)

    def parse_number(self, pattern: str) -> float:
        """Return the number that follows `pattern` in the output."""
        match = re.search(pattern + r"\s*([-+.\deinf]+)", self.output)
        if not match:
            raise RuntimeError(f"No {pattern!r} in:\n{self.output}")
        return float(match[1])


def run_command(*command: object, source: Path | None = None, target: Path | None = None) -> Run:
    """Time a whole command, including its start-up."""
    # A direct child would inherit this process's peak memory; one of GNU time does not.
    timed = ["time", "--format", "\n%M", *map(str, command)]
    with ExitStack() as stack:
        stdin = stack.enter_context(source.open("rb")) if source else subprocess.DEVNULL
        stdout = stack.enter_context(target.open("wb")) if target else subprocess.PIPE
        start = time.perf_counter()
        result = subprocess.run(
            timed, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE, check=True
        )
        seconds = time.perf_counter() - start
    return Run(seconds, int(result.stderr.split()[-1]) / 1024, (result.stdout or b"").decode())


def write_sentences(path: Path, sentences: Iterable[list[str]]) -> Path:
    """Write text as every toolkit reads it: one sentence per line, and no blank lines."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(sentence) + "\n" for sentence in sentences)
    return path


def run_lmplz(train: Path, order: int, arpa: Path, *options: object) -> Run:
    """Train modified Kneser-Ney with KenLM."""
    command = ["lmplz", "-o", order, "-S", "1G", "-T", arpa.parent, "--discount_fallback"]
    return run_command(*command, *options, source=train, target=arpa)


def run_query(model: Path, test: Path, verbosity: str = "summary") -> Run:
    """Score a text with KenLM."""
    return run_command("query", "-v", verbosity, model, source=test)


def parse_kenlm_perplexity(result: Run) -> float:
    return result.parse_number("including OOVs:")


def write_for_opengrm(path: Path, sentences: Iterable[list[str]]) -> Path:
    """Write text with ``<unk>`` replaced by an ordinary word, since OpenGrm skips it."""
    return write_sentences(path, ([w.replace("<unk>", "RARE") for w in s] for s in sentences))


def run_opengrm_katz(train: Path, test: Path, order: int) -> Run:
    """Train and score Katz with OpenGrm."""
    symbols, far, counts, model = (train.with_suffix(end) for end in (".sym", ".far", ".n", ".fst"))
    compile_text = ["farcompilestrings", "--fst_type=compact", f"--symbols={symbols}"]
    return (
        run_command("ngramsymbols", train, symbols)
        .chain(run_command(*compile_text, "--keep_symbols", train, far))
        .chain(run_command("ngramcount", f"--order={order}", far, counts))
        .chain(run_command("ngrammake", "--method=katz", counts, model))
        .chain(run_command(*compile_text, "--keep_symbols", test, far))
        .chain(run_command("ngramperplexity", model, far))
    )


def parse_opengrm_perplexity(result: Run) -> float:
    # OpenGrm prints its perplexity with fewer digits than its log probability.
    token_count = result.parse_number(r"\A") + result.parse_number("sentences,")
    return float(10 ** (-result.parse_number(r"logprob\(base 10\)=") / token_count))
