"""OUT/index.html: every audit of a store on one page.

`summary.py` reads one audit into what may be shared of it, which `summaries.py` keeps beside its history. Nothing in a
summary depends on the date. `page.py` judges the summaries as of a moment, and `index.py` keeps the store's page.
"""
