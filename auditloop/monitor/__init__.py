"""Pooling the evidence of many periods, and keeping one status for each key.

periods, segments  a stored run -> its watches, each in a stretch of like periods
group_series       watches -> series of groups; agent_series, agent_batches and code_rates do the same for agents
methods/           pooling, confidence intervals, change points and funnel plots
evidence           series -> pooled estimates, with correlation and multiplicity allowed for
group_verdicts     estimates -> statuses; agent_verdicts does the same for agents, with innocent_reasons,
                   agent_reviews and chance_flags
table              all of that, as the monitor's table
ledger             those rows and each run's own findings -> breaches
agent_amounts      an agent's breach -> the money at stake since its onset
watched_amounts    any other breach -> the money that its periods' watches add up to
standing           a key's one status, onset and amount
findings           a standing -> a finding; messages and agent_messages have the wording
review             what a run's manifest records
"""
