"""What every classic problem does: learn, be judged, and be saved."""

from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from qnav.classics.learning import LOG_COLUMNS, Learned, Learner, Playground
from qnav.classics.saved import write_table
from qnav.classics.settings import Settings
from qnav.errors import checked_seed
from qnav.files import Results, file_stem, json_text, write_csv
from qnav.learn.recipes import ALGORITHM_NAMES
from qnav.signals import stopping_on_signals
from qnav.task.state import Floats


@dataclass
class Verdict:
    """The same findings for a program and for a reader."""

    summary: dict[str, Any] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)

    def __or__(self, other: "Verdict") -> "Verdict":
        return Verdict(self.summary | other.summary, self.lines + other.lines)


@dataclass(frozen=True)
class Result:
    q: Floats
    summary: dict[str, Any]
    lines: list[str]


class Problem(ABC):
    name: str
    settings: Settings
    playground: Playground

    @property
    def stem(self) -> str:
        """Begins the names of its files."""
        return file_stem(self.name)

    def use_seed(self, seed: int) -> None:  # noqa: B027
        """Become the problem of this seed. Only a randomly generated one changes."""

    def train(self, seed: int = 0, out: str | Path | None = None) -> Result:
        """Learn and judge. With `out`, write the command's files there."""
        self.use_seed(seed := checked_seed(seed))
        learner = Learner(self.playground, self.settings, seed)
        with stopping_on_signals(learner.stop):
            learned = learner.run()
            result = self.conclude(learned, seed)
            if out is not None:
                with Results(out) as results:
                    self.write(learned, result, results)
        return result

    def conclude(self, learned: Learned, seed: int) -> Result:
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
        verdict = Verdict(run, [said]) | self.judge(learned.q, seed)
        return Result(learned.q, verdict.summary, verdict.lines)

    def write(self, learned: Learned, result: Result, results: Results) -> None:
        from qnav.classics.curve import draw_learning_curve  # matplotlib is slow to import

        run = {key: result.summary[key] for key in ("problem", "seed", "settings", "training")}
        write_table(learned.q, run | self.definition(), results, f"{self.stem}_qtable")
        results.keep_whatever_follows()
        results.path(f"{self.stem}_summary.json").write_text(json_text(result.summary), encoding="utf-8")
        rows = ([int(episodes), int(steps), *means] for episodes, steps, *means in learned.log.tolist())
        write_csv(results.path(f"{self.stem}_training_log.csv"), LOG_COLUMNS, rows)
        title = f"{self.name}: {ALGORITHM_NAMES[self.settings.algo]}, while exploring"
        draw_learning_curve(learned.log, title, results.path(f"{self.stem}_learning_curve.png"))
        self.draw(learned.q, results)

    @abstractmethod
    def definition(self) -> dict[str, Any]:
        """What a saved table needs, beside the settings, to be read and made again."""

    @abstractmethod
    def judge(self, q: Floats, seed: int) -> Verdict:
        """How the table's greedy policy does."""

    @abstractmethod
    def draw(self, q: Floats, results: Results) -> None: ...
