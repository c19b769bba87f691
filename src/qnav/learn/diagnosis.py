"""Says why a table may be poor, and what to try."""

from qnav.learn.course import Course
from qnav.learn.recipes import MAX_EFFORT, make_recipe
from qnav.learn.training import Trained, Training
from qnav.task.space import widest_passage

POOR_BELOW = 0.95  # validation success
STOPPED_EARLY = "Training was stopped early. Let it run to the end."


def reasons_for_poor_table(training: Training, trained: Trained) -> list[str]:
    """Likely causes, each with its next step. Empty if the table is good."""
    score, recipe = trained.validation, training.recipe
    if score.success_rate >= POOR_BELOW:
        return []
    if trained.interrupted:
        return [STOPPED_EARLY]

    reasons = []
    if recipe.name == "classic":
        reasons.append(
            "The classic recipe is a baseline: its range bins are too coarse, and its run too short, for "
            "most arenas with walls. Use --recipe best."
        )
    elif recipe.name == "plain":
        usual = make_recipe("plain").temporal.episodes
        if (recipe.head_start or recipe.temporal).episodes < usual:
            reasons.append(f"The run was short. Try --episodes {usual} or more.")
        reasons.append(
            "Many poses share each state, which misleads plain learning. Use --recipe best, "
            "in the built-in simulator."
        )

    reasons += hardships_of(training.course)
    if recipe.refinement:
        cause = (
            "Places that need different actions may look alike to five readings, as in a maze"
            if score.timeouts > score.collisions
            else "Three range bins may be too coarse for this many walls, or for this robot's noise"
        )
        more = 4 * recipe.refinement.effort
        reasons.append(f"{cause}. Try {f'--effort {more:g}, or ' * (more <= MAX_EFFORT)}another --seed.")
    return reasons


def hardships_of(course: Course) -> list[str]:
    """What makes this task hard for any learner."""
    task, reasons = course.task, []
    width = 2 * task.radius
    roomy = width + 2 * task.robot.step
    if (passage := widest_passage(task.arena, roomy)) < roomy - 0.005:
        reasons.append(
            f"The widest way through is {passage:.2f} m, for a robot {width:g} m wide{task.margin_words}, "
            f"and steps of {task.robot.step:g} m. Widen the gaps to {roomy:.2f} m, or shorten the step."
        )
    if 1.8 * (drives := course.fewest_steps) > task.max_steps:
        reasons.append(
            f"The shortest way takes {drives} drives before any turn, and a trial ends after "
            f"{task.max_steps} actions. {course.advice_for_time}"
        )
    if task.arena.goal.radius < task.robot.step:
        reasons.append(
            "The goal's radius is less than a step, so the robot can stride over it. Enlarge the goal."
        )
    return reasons
