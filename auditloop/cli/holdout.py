"""`auditloop holdout`: the options, and finding the audit that can answer."""

from dataclasses import replace

from auditloop.audits.base import Advice, HoldoutRequest
from auditloop.config import load_config
from auditloop.core.errors import InputError
from auditloop.flows.preflight import check_data
from auditloop.tasks.job import one_job
from auditloop.tasks.model import choose_model, ending_model_processes
from auditloop.tasks.stages import plan_holdout


def request_of(width: float | None, rows: int | None, budget: float | None, cost: str | None) -> HoldoutRequest:
    goals = [goal for goal in (width, rows, budget) if goal is not None]
    if len(goals) > 1:
        raise InputError("Give at most one of --width, --rows and --budget.")
    if width is not None and not 0 < width < 1:
        raise InputError("--width is a share between 0 and 1: 0.01 is one point from end to end.")
    if budget is not None and not budget > 0:
        raise InputError("--budget is an amount of money above 0. For a number of rows, give --rows.")
    return HoldoutRequest(width, rows, budget, _amount_or_column(cost))


def _amount_or_column(cost: str | None) -> float | str | None:
    if cost is None:
        return None
    try:
        amount = float(cost)
    except ValueError:
        return cost
    if not 0 < amount < float("inf"):
        raise InputError("--cost is an amount above 0, or the column that holds each row's.")
    return amount


@ending_model_processes()
def holdout(path: str, period: str | None, request: HoldoutRequest) -> Advice:
    config = load_config(path)
    planners = [name for name, audit in config.audits.items() if audit.plans_holdouts]
    if not planners or config.data is None:
        raise InputError(f"{config.path.name}: a holdout is planned by the feedback audit. Add [feedback].")
    if isinstance(request.cost, str):
        excluded = [*config.data.exclude, request.cost]
        data = config.data.model_copy(update={"exclude": excluded})
        settings = config.settings.model_copy(update={"data": data})
        config = replace(config, settings=settings)
    job = one_job(config, period, None)
    inputs = check_data(job)
    planner = planners[0]
    model = None
    if config.needs[planner].model:
        model = choose_model(job, inputs)
    return plan_holdout(planner, job, inputs, model, request)
