"""Simulated years of scheduled audits, each held to a script of what is true.

script    what is planted, and what happens to the files and the config, as data
teams/    a lender, a card issuer, a fraud team, two payers, a police force and an employer: scripts and simulators
player    delivers the files month by month, and runs the schedule
reviewer  fills in the review samples, from the truth
receiver  the webhook
reading   what the report, the history, the export and the webhook say after a month
checks    whether those agree with each other, and with the script
table     the table of docs/benchmarks.md

To add a harm, give a team's script a `Harm`, and have its simulator read that harm's size. To add a team, list its
`Year` in `teams/`. To hold every year to something new, add a function to `checks.MONTHLY` or `checks.AT_THE_END`.
"""
