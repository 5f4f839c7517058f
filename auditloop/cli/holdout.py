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
    if sum(each is not None for each in (width, rows, budget)) > 1:
        raise InputError("Give at most one of --width, --rows and --budget.")
    if width is not None and not 0 < width < 1:
        raise InputError("--width is a share between 0 and 1: 0.01 is one point from end to end.")
    if budget is not None and (cost is None or not budget > 0):
        raise InputError("--budget is an amount of money above 0, and needs --cost. For a number of rows, give --rows.")
    try:
        amount = None if cost is None else float(cost)
    except ValueError:
        return HoldoutRequest(width, rows, budget, cost)
    if amount is not None and not 0 < amount < float("inf"):
        raise InputError("--cost is an amount above 0, or the column that holds each row's.")
    return HoldoutRequest(width, rows, budget, amount)


@ending_model_processes()
def holdout(path: str, period: str | None, request: HoldoutRequest) -> Advice:
    config = load_config(path)
    planner = next((name for name, audit in config.audits.items() if audit.plans_holdouts), None)
    if planner is None or config.data is None:
        raise InputError(
            f'{config.path.name}: a holdout is planned by the feedback audit. Add [feedback] mode = "observed".'
        )
    if isinstance(request.cost, str):
        data = config.data.model_copy(update={"exclude": [*config.data.exclude, request.cost]})
        config = replace(config, settings=config.settings.model_copy(update={"data": data}))
    job = one_job(config, period, None)
    loaded = check_data(job)
    model = choose_model(job, loaded) if config.needs[planner].model else None
    return plan_holdout(planner, job, loaded, model, request)
