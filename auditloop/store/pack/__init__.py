"""The evidence pack: a zip of a span of periods, which an examiner opens and verifies offline.

`writing` makes one, from what `gathering` takes of each audit. `contents` is its list of contents, `archive` reads it
without extracting it, and `verify` checks it. docs/record.md has its layout.
"""
