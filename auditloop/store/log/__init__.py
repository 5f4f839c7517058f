"""Each audit's append-only log, in OUT/<name>/log/: a hash chain of what was run, changed and decided."""
