"""What the jobs of performance.py share: timing Chorus and a Python peer in turns."""

import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import insects
import numpy as np
import soundfile

HERE = Path(__file__).resolve().parent
Command = Sequence[str | Path]


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def not_run(job: str, reason: str) -> None:
    print(f"Not run: {job}. {reason}.", file=sys.stderr)


def write_sounds(
    folder: Path, count: int, length: float, rate: int, extension: str, has_call: bool = True
) -> list[str]:
    """Synthetic recordings: faint noise, with a pulsed tone as their call."""
    folder.mkdir(parents=True)
    rng, second = np.random.default_rng(0), np.arange(rate) / rate
    names = [f"{index}.{extension}" for index in range(count)]
    for name in names:
        call = np.sin(2 * np.pi * rng.uniform(2e3, 7e3) * second) * np.sin(40 * second) ** 8
        samples = np.resize(call.astype(np.float32) / 4 * has_call, round(length * rate))
        samples += rng.standard_normal(len(samples), np.float32) / 100
        soundfile.write(folder / name, samples, rate)
    return names


@dataclass
class Races:
    bench: Path
    rounds: int
    scratch: Path
    birdnet: Path | None = None
    data: Path = insects.DATA
    # Each row so far that has a peer: how many times as fast Chorus was, and at what.
    ratios: list[tuple[float, str]] = field(default_factory=list)

    @property
    def made(self) -> Path:
        """A folder that is emptied before each timed command, for outputs that must be new."""
        return self.scratch / "made"

    @cached_property
    def project(self) -> Path:
        """The folder of the insect CNNs' suites."""
        return insects.write_project(self.scratch / "insects")

    def chorus(self, *arguments: str | Path) -> Command:
        return [self.bench, "--quiet", *arguments]

    def row(self, job: str, setting: str, theirs: list[float], ours: list[float]) -> None:
        ratio = statistics.median(peer / own for peer, own in zip(theirs, ours, strict=True))
        medians = f"{statistics.median(theirs):.2f} s | {statistics.median(ours):.2f} s"
        print(f"| {job} | {setting} | {medians} | {ratio:.1f} |", flush=True)
        self.ratios.append((ratio, f"{job} ({setting})" if setting else job))

    def time_afresh(self, steps: Sequence[Command]) -> float:
        shutil.rmtree(self.made, ignore_errors=True)
        self.made.mkdir()
        return sum(map(seconds, steps))

    def race(self, job: str, peer: Command, commands: Mapping[str, Command]) -> None:
        """Prints a row for each setting. `peer` has Python's arguments, and `commands` bench's."""
        steps = {setting: [self.chorus(*command)] for setting, command in commands.items()}
        self.race_programs(job, peer, steps)

    def race_programs(
        self, job: str, peer: Command, steps: Mapping[str, Sequence[Command]]
    ) -> None:
        """As `race`, where each setting is a series of whole commands."""
        theirs: list[float] = []
        ours: dict[str, list[float]] = {setting: [] for setting in steps}
        for _ in range(self.rounds):
            theirs.append(self.time_afresh([[sys.executable, *peer]]))
            for setting, commands in steps.items():
                ours[setting].append(self.time_afresh(commands))
        for setting, times in ours.items():
            self.row(job, setting, theirs, times)

    def time_alone(self, job: str, command: Command) -> None:
        """Prints a row for a command of bench that no Python script corresponds to."""
        times = [self.time_afresh([self.chorus(*command)]) for _ in range(self.rounds)]
        print(f"| {job} | | | {statistics.median(times):.2f} s | |", flush=True)
