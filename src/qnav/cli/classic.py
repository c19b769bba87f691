"""`qnav classic`."""

import ast
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qnav.cli import interrupts, options, terminal
from qnav.errors import QnavError

if TYPE_CHECKING:
    from qnav.classics import Lander
    from qnav.classics.flying import Pilot
    from qnav.classics.problem import Problem, Result, Verdict

_PROBLEMS = "gridworld, gardenpath, lander, a grid's .toml file, or a Gymnasium id such as FrozenLake-v1."
_WORDS = {"true": True, "false": False, "yes": True, "no": False, "none": None}


def classic(
    problem: Annotated[str, typer.Argument(metavar="PROBLEM", help=_PROBLEMS)],
    algo: options.AlgoOption = options.Algo.qlearning,
    episodes: Annotated[int | None, typer.Option(help="The length of the run.")] = None,
    steps: Annotated[int | None, typer.Option(help="The length of the run, in place of --episodes.")] = None,
    max_steps: Annotated[int | None, typer.Option(help="The limit of one episode.")] = None,
    gamma: Annotated[float | None, typer.Option(help="The discount, up to 0.9999.")] = None,
    alpha: Annotated[float | None, typer.Option(help="The learning rate; alone, it stays fixed.")] = None,
    alpha_end: Annotated[float | None, typer.Option(help="Alpha at the end of the run.")] = None,
    epsilon: Annotated[
        float | None, typer.Option(help="The chance to explore; alone, it stays fixed.")
    ] = None,
    epsilon_end: Annotated[float | None, typer.Option(help="Where epsilon stops falling.")] = None,
    epsilon_decay: Annotated[
        float | None, typer.Option(help="Multiplies epsilon after each episode.")
    ] = None,
    anywhere: Annotated[
        float | None, typer.Option(help="The share of episodes that start at random.")
    ] = None,
    initial_q: Annotated[float | None, typer.Option(help="What the table starts with.")] = None,
    audit: Annotated[
        bool, typer.Option("--audit", help="Grids: audit the reward, and do not train.")
    ] = False,
    reward: Annotated[
        str | None, typer.Option(help="gardenpath: outcome (default), feedback or shaped.")
    ] = None,
    recipe: Annotated[str | None, typer.Option(help="lander: best (default) or published.")] = None,
    bins: Annotated[tuple[int, int] | None, typer.Option(help="lander: of y, and of the velocity.")] = None,
    table: Annotated[Path | None, typer.Option(help="lander: fly this saved .npy, and do not train.")] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="lander: show the table's flight in a window.")
    ] = False,
    fly: Annotated[bool, typer.Option("--fly", help="lander: fly it yourself, by keyboard.")] = False,
    env_arg: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="For gymnasium.make; may be repeated.")
    ] = None,
    seed: options.SeedOption = 0,
    out: options.OutOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only the summary, as JSON.")] = False,
) -> None:
    """Learn a classic problem with the robot's learner. Each problem has its own default settings."""
    learning = {
        "algo": None if algo == options.Algo.qlearning else algo.value,
        "episodes": episodes,
        "steps": steps,
        "gamma": gamma,
        "alpha": alpha,
        "alpha_end": alpha_end,
        "epsilon": epsilon,
        "epsilon_end": epsilon_end,
        "epsilon_decay": epsilon_decay,
        "anywhere": anywhere,
        "initial_q": initial_q,
        "recipe": recipe,
        "bins": bins,
    }
    if table or fly:
        others = {"table": table, "watch": watch or None, "out": out, "json": as_json or None} if fly else {}
        _refuse_with("--fly" if fly else "--table", learning | others)
    if audit:
        _refuse_with("--audit", {"out": out})
    with terminal.preparing():
        from qnav.classics import GridProblem, Lander, load

        chosen = load(problem, **learning, max_steps=max_steps, reward=reward, env_args=_parse(env_arg))
    if (table or watch or fly) and not isinstance(chosen, Lander):
        raise QnavError(
            f"--table, --watch and --fly are only for the lander, not '{problem}'. Leave them out."
        )
    if audit and not isinstance(chosen, GridProblem):
        raise QnavError(
            "--audit is for gridworld, gardenpath or a grid's file. `qnav train` audits the robot."
        )

    run = _Run(seed, out, as_json)
    if isinstance(chosen, Lander):
        run.lander(chosen, table, watch, fly)
    elif isinstance(chosen, GridProblem) and audit:
        run.tell(chosen.audit())
    else:
        run.train(chosen, chosen.audit().lines if isinstance(chosen, GridProblem) else [])


class _Run:
    def __init__(self, seed: int, out: Path | None, as_json: bool) -> None:
        self._seed, self._out, self._as_json = seed, out, as_json
        self._audience = terminal.Terminal(stderr=as_json)

    def tell(self, found: "Verdict | Result") -> None:
        from qnav.files import json_text

        if self._as_json:
            typer.echo(json_text(found.summary), nl=False)
        else:
            self._audience.say("\n".join(found.lines))

    def train(self, problem: "Problem", preface: list[str]) -> "Result":
        """Ctrl-C keeps the table so far."""
        from qnav.classics import Lander
        from qnav.classics.learning import Learner

        with terminal.preparing():
            problem.use_seed(self._seed)
            learner = Learner(problem.playground, problem.settings, self._seed)
        with terminal.results_for(self._out, problem.name, "classic", self._audience) as results, results:
            interrupts.finish_on_ctrl_c(learner.stop)
            for line in preface:
                self._audience.say(line)
            with self._audience.progress("Training") as show:
                learned = learner.run(lambda share: show(share, ""))
            result = problem.conclude(learned, self._seed)
            problem.write(learned, result, results)
        self.tell(result)
        self._audience.say(f"The table, its log and the pictures are in {results.folder}")
        if learned.interrupted:
            raise typer.Exit(interrupts.INTERRUPTED)
        if isinstance(problem, Lander):
            path = shlex.quote((results.folder / "lander_qtable.npy").as_posix())
            self._audience.say(f"To watch it: qnav classic lander --table {path} --watch")
        return result

    def lander(self, problem: "Lander", table: Path | None, watch: bool, by_keyboard: bool) -> None:
        from qnav.classics.flying import Pilot
        from qnav.classics.lander_problem import tell_flight

        pilot, max_steps = None, problem.settings.max_steps
        if table:
            pilot = self._score(table, max_steps)
        elif not by_keyboard:
            pilot = Pilot(problem.bins, self.train(problem, []).q)
        if watch or by_keyboard:
            from qnav.classics.cockpit import fly

            interrupts.abort_on_ctrl_c()
            for end, ticks in fly(pilot, max_steps):
                self._audience.say(tell_flight(end, ticks).capitalize())

    def _score(self, table: Path, max_steps: int) -> "Pilot":
        from qnav.classics.lander_problem import draw_pilot, load_pilot, score

        pilot = load_pilot(table)
        verdict = score(pilot, max_steps, self._seed)
        if self._out:
            with terminal.results_for(self._out, "lander", "classic", self._audience) as results, results:
                draw_pilot(pilot, max_steps, results)
        self.tell(verdict)
        return pilot


def _refuse_with(mode: str, others: dict[str, Any]) -> None:
    for name, value in others.items():
        if value is not None:
            raise QnavError(f"--{name.replace('_', '-')} has no use with {mode}. Leave one of them out.")


def _parse(pairs: list[str] | None) -> dict[str, Any] | None:
    """A value is a Python literal, true, false, yes or no in any case, or else text."""
    arguments: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not name or not equals:
            raise QnavError(f"--env-arg takes NAME=VALUE, such as is_slippery=false, not '{pair}'.")
        try:
            arguments[name] = _WORDS[text.lower()] if text.lower() in _WORDS else ast.literal_eval(text)
        except (MemoryError, RecursionError, SyntaxError, TypeError, ValueError):  # all literal_eval raises
            arguments[name] = text
    return arguments or None
