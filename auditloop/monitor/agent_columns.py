"""The columns of the monitor's table that only an agent has."""

PEERS = {
    "peer_group": "text: for an agent, its value of `gaming.peers`",
    "n_peers": "int: for an agent, how many are compared with each other; null for any other key",
}
REASON = {
    "reason": "text: why an agent that stands out is not warned of, in words",
    "reason_kind": "text: the same as `clean_review`, `cheaper_code`, `unrecorded_case_mix`, `never_warned`, "
    "`few_people`, `unconfirmed_flag` or `not_repeated`",
}
# A key's standing takes these from its latest row.
RUNNING_TOTALS = {
    "amount": "float: for a breach with a price, the money at stake in all periods from `amount_from` to `amount_to`",
    "amount_low": "float: the low end of its 95% confidence interval",
    "amount_high": "float: its high end",
    "amount_from": "text: the first period of `amount`, which is the onset of the breach",
    "amount_to": "text: its last period",
    "n_reviewed": "int: the agent's cases that have been reviewed so far",
    "n_overpaid": "int: how many of those were overpaid",
    "overpaid": "float: the overpayment that all the reviews so far estimate, over the cases that they were drawn from",
    "overpaid_low": "float: its one-sided 90% lower confidence bound",
}
COLUMNS = PEERS | REASON | RUNNING_TOTALS
AMOUNTS = ("amount", "amount_low", "amount_high", "amount_from", "amount_to")  # those that rest on the onset
REVIEWS = ("n_reviewed", "n_overpaid", "overpaid", "overpaid_low")
# Those that give away as much as the agent's figure does.
FIGURES = tuple(name for name in RUNNING_TOTALS if name not in ("amount_from", "amount_to"))
