"""What every classic problem does: learn, be judged, and be saved."""

from abc import ABC, abstractmethod
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from qnav.classics.learning import LOG_COLUMNS, ClassicLearner, EpisodeSource, LearningRun
from qnav.classics.settings import ClassicSettings
from qnav.common.choices import ALGORITHM_NAMES
from qnav.common.errors import QnavError, checked_seed
from qnav.common.events import Listener, Notice, Progress, ignore
from qnav.common.files import OutputFolder, file_stem, json_text, write_csv
from qnav.common.schema import read_json
from qnav.common.signals import stoppable
from qnav.learn.table import versions, write_pair
from qnav.task.state import Floats


@dataclass
class Findings:
    """The same findings for a program and for a reader."""

    summary: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def __or__(self, other: "Findings") -> "Findings":
        return Findings(self.summary | other.summary, self.lines + other.lines)


@dataclass(frozen=True)
class ClassicResult:
    """The learned table, with the findings for a program and for a reader."""

    q: Floats
    summary: dict[str, Any]
    lines: list[str]


class Problem(ABC):
    """A small problem that the robot's own update rules can learn."""

    name: str
    settings: ClassicSettings
    source: EpisodeSource

    @property
    def stem(self) -> str:
        """Begins the names of its files."""
        return file_stem(self.name)

    def preface(self) -> list[str]:
        """What is said as training begins."""
        return []

    def use_seed(self, seed: int) -> None:  # noqa: B027
        """Become the problem of this seed. Only a randomly generated one changes."""

    def train(
        self, seed: int = 0, out: str | Path | OutputFolder | None = None, emit: Listener = ignore
    ) -> ClassicResult:
        """Learn and judge. With `out`, write the command's files there. Ctrl-C keeps the table so far."""
        self.use_seed(seed := checked_seed(seed))
        learner = ClassicLearner(self.source, self.settings, seed)
        output = out if out is None or isinstance(out, OutputFolder) else OutputFolder(out)
        with stoppable(emit) as stop, output or nullcontext():
            for line in self.preface():
                emit(Notice(line))
            learned = learner.run(lambda share: emit(Progress("Training", share)), stop)
            result = self.conclude(learned, seed)
            if output:
                self.write(learned, result, output)
        return result

    def conclude(self, learned: LearningRun, seed: int) -> ClassicResult:
        run = {
            "problem": self.name,
            "seed": seed,
            "settings": asdict(self.settings),
            "training": {
                name: getattr(learned, name) for name in ("episodes", "steps", "seconds", "interrupted")
            },
        }
        verb = "was stopped after" if learned.interrupted else "played"
        said = (
            f"{ALGORITHM_NAMES[self.settings.algo]} {verb} "
            f"{learned.episodes:,} episodes and {learned.steps:,} steps in {learned.seconds:.2f} s."
        )
        verdict = Findings(run, [said]) | self.judge(learned.q, seed)
        return ClassicResult(learned.q, verdict.summary, verdict.lines)

    def write(self, learned: LearningRun, result: ClassicResult, output: OutputFolder) -> None:
        from qnav.reports.learning_curves import draw_classic_curve

        run = {key: result.summary[key] for key in ("problem", "seed", "settings", "training")}
        made_with = {"versions": versions() | {"gymnasium": version("gymnasium")}}
        write_pair(output, f"{self.stem}_qtable", learned.q, run | self.definition() | made_with)
        output.keep_whatever_follows()
        output.path(f"{self.stem}_summary.json").write_text(json_text(result.summary), encoding="utf-8")
        rows = ([int(episodes), int(steps), *means] for episodes, steps, *means in learned.log.tolist())
        write_csv(output.path(f"{self.stem}_training_log.csv"), LOG_COLUMNS, rows)
        title = f"{self.name}: {ALGORITHM_NAMES[self.settings.algo]}, while exploring"
        draw_classic_curve(learned.log, title, output.path(f"{self.stem}_learning_curve.png"))
        self.draw(learned.q, output)

    @abstractmethod
    def definition(self) -> dict[str, Any]:
        """What a saved table needs, beside the settings, to be read and made again."""

    @abstractmethod
    def judge(self, q: Floats, seed: int) -> Findings:
        """How the table's greedy policy does."""

    @abstractmethod
    def draw(self, q: Floats, output: OutputFolder) -> None: ...


def read_description(path: Path, problem: str) -> dict[str, Any]:
    """The .json beside a table."""
    companion_path = path.with_suffix(".json")
    if path == companion_path or not path.is_file():
        raise QnavError(f"{path} is not a table. Give the {problem}_qtable.npy that training wrote.")
    if not companion_path.is_file():
        raise QnavError(f"{path} has no {companion_path.name} beside it to give its bins. Put it back.")
    description = read_json(companion_path)
    if not isinstance(description, dict) or description.get("problem") != problem:
        raise QnavError(f"{path} is not a table of the {problem}. Make one with: qnav classic {problem}")
    return description
