"""The register: an item for each breach, which stays until evidence or a person closes it.

    from auditloop.store.register.register import read_register

    register = read_register("OUT/NAME")   # writes nothing; `today=` judges due dates as of another day
    register.items                         # `Item`s (items.py), those that need attention first, the worst first
    register.standings                     # the monitor's standings with the register's say: the one answer
    register.runs, .damaged, .log          # what it was read from
    register.alarms()                      # a sentence on each deleted, replaced or unlogged run or entry
    register.changes()                     # of limits, config and model, with their days

    shared = register.shared(min_cell)     # the same without small groups; by default the audit's own min_cell
    shared.n_hidden                        # how many open items that leaves out
    shared.withheld_entries()              # the numbers of the log's entries whose bodies may not be handed on
    register_in(location, runs)            # for a store that was opened at `location`; None for one period or run
    standings_in(location, runs, min_cell) # its standings, or then the monitor's alone
    register_table(shared.items)           # table.py

timelines   an audit's runs and log -> the states that the store has been in
reconcile   a state and the items so far -> the events that the log lacks; closing and worsening have the rules
holding     the figures and dates of an item that the monitor alone would get wrong
items       events -> items
register    all of that, with each item's standing
entering    writing those events, and people's decisions, to the log
"""
